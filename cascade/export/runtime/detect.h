/* The two functions that a program calls. */
#ifndef CASCADE_DETECT_H
#define CASCADE_DETECT_H

#include "scan.h"

/* One call's work. The model's `memory` and `run` are those of merge.h or of refine.h. */
typedef struct cascade_job {
  cascade_scan scan;
  double first_scale, threshold;
  int n_scales, keep_parts;
  int32_t asked_sizes[4]; /* those of the options */
  uint8_t* memory;        /* what the scan leaves of the workspace */
  size_t memory_bytes;
  cascade_box* boxes;
  int max_boxes;
} cascade_job;

/* The side of the window, margin and all, that frames an object. */
static inline int32_t cascade_window_side(int32_t object, int32_t window, int32_t margin) {
  return cascade_round((double)(object * window) / (window - 2 * margin));
}

/* One of the model's own sizes, for this frame. In a smaller frame than its scenes, the least
 * objects are smaller too. In a larger one, the largest objects grow. */
CASCADE_APART int32_t cascade_own_size(const cascade_job* job, int32_t size, int is_largest) {
  const cascade_frame* frame = &job->scan.frame;
  const int32_t side = frame->width > frame->height ? frame->width : frame->height;
  const int32_t own = job->scan.model->scene_side, most = (int32_t)1 << 20;
  const double scaled = (double)size * ((side > own) == is_largest ? side : own) / own;
  return scaled < most ? (int32_t)scaled : most;
}

/* The sizes asked for, and the model's for the rest, unless those contradict them. */
static inline void cascade_choose_sizes(cascade_job* job) {
  cascade_scan* scan = &job->scan;
  const cascade_classifier* model = scan->model;
  const int32_t* asked = job->asked_sizes;
  int32_t own[4];
  const int32_t* least = asked[0] || asked[1] ? asked : own;
  const int32_t* most = asked[2] || asked[3] ? asked + 2 : own + 2;
  int i;
  for (i = 0; i < 4; ++i) own[i] = cascade_own_size(job, model->sizes[i], i >= 2);
  if (most[0] && most[1] && (least[0] > most[0] || least[1] > most[1])) {
    least = asked;
    most = asked + 2;
  }
  for (i = 0; i < 2; ++i) {
    const int32_t window = i ? model->height : model->width;
    const int32_t margin = i ? model->margin_y : model->margin_x;
    scan->least[i] = cascade_window_side(least[i], window, margin);
    scan->most[i] = cascade_window_side(most[i], window, margin);
  }
}

/* Fills in what does not depend on the pixels. Returns the workspace's size, or 0. */
CASCADE_RARE CASCADE_APART size_t cascade_plan(cascade_job* job, const cascade_classifier* model,
                                               int width, int height,
                                               const cascade_options* options,
                                               cascade_arena* arena) {
  static const cascade_options defaults = {0, 0, 0, 0, 0, 0, 0};
  cascade_scan* scan = &job->scan;
  const int quarter = (width < height ? width : height) / 4;
  int i;
  if (!options) options = &defaults;
  if (!model || width < 1 || height < 1 || width > CASCADE_MOST_SIDE || height > CASCADE_MOST_SIDE)
    return 0;
  scan->model = model;
  scan->frame.width = width;
  scan->frame.height = height;
  scan->frame.border = model->reach < quarter ? (int)model->reach : quarter;
  scan->scale_factor = options->scale_factor == 0 ? 1.1 : options->scale_factor;
  job->threshold = options->threshold == 0 ? model->threshold : options->threshold;
  job->keep_parts = options->keep_parts;
  job->first_scale = 1;
  if (!(scan->scale_factor > 1) || !(job->threshold < 0 || job->threshold >= 0)) return 0;
  for (i = 0; i < 4; ++i) {
    const int32_t most = (int32_t)1 << 20; /* beyond any frame, and safe from overflow */
    const int32_t asked = i < 2 ? (i ? options->min_height : options->min_width)
                                : (i == 2 ? options->max_width : options->max_height);
    if (asked < 0) return 0;
    job->asked_sizes[i] = asked < most ? asked : most;
  }
  job->n_scales = 1;
  if (model->proposer) return 7 + model->memory(job);
  cascade_choose_sizes(job);
  job->n_scales = cascade_choose_scales(scan, &job->first_scale);
  if (job->n_scales < 0) return 0;
  cascade_lay_out(scan, cascade_level_side(scan, width, (float)job->first_scale),
                  (float)job->first_scale, arena);
  return 7 + arena->used + model->memory(job); /* the workspace may start at any address */
}

/* The bytes that cascade_detect() needs for such frames, or 0 if it would refuse the arguments. */
static inline size_t cascade_workspace_size(const cascade_classifier* model, int width, int height,
                                            const cascade_options* options) {
  cascade_job job;
  cascade_arena arena = {NULL, 0};
  return cascade_plan(&job, model, width, height, options, &arena);
}

/* Finds the objects in a frame, best first. Returns their number, or an error, which is negative.
 * `stride` is the bytes from one row to the next. Threads need a workspace each. */
static inline int cascade_detect(const cascade_classifier* model, const uint8_t* pixels, int width,
                                 int height, int stride, cascade_format format,
                                 const cascade_options* options, void* workspace,
                                 size_t workspace_bytes, cascade_box* boxes, int max_boxes) {
  cascade_job job;
  cascade_frame* frame = &job.scan.frame;
  cascade_arena arena = {NULL, 0};
  const size_t needed = cascade_plan(&job, model, width, height, options, &arena);
  const size_t skipped = (size_t)(0 - (uintptr_t)workspace) % 8;
  size_t i;
  int count;
  frame->pixels = pixels;
  frame->stride = stride;
  frame->pixel_bytes = format == CASCADE_GREY ? 1 : format <= CASCADE_RGB ? 3 : 4;
  frame->green = format != CASCADE_GREY;
  frame->blue = format == CASCADE_RGB || format == CASCADE_RGBA ? 2 : 0;
  frame->red = 2 * frame->green - frame->blue;
  if (!needed || !pixels || (unsigned)format > CASCADE_RGBA ||
      stride < width * frame->pixel_bytes || max_boxes < 0 || (max_boxes && !boxes))
    return CASCADE_BAD_ARGUMENT;
  if (model->needs_colour && format == CASCADE_GREY) return CASCADE_NEEDS_COLOUR;
  if (!workspace || workspace_bytes < needed) return CASCADE_SMALL_WORKSPACE;

  arena.start = (uint8_t*)workspace + skipped;
  for (i = 0; i < arena.used; ++i) arena.start[i] = 0; /* blocks read past what is written */
  arena.used = 0;
  cascade_plan(&job, model, width, height, options, &arena);
  job.memory = arena.start + arena.used;
  job.memory_bytes = workspace_bytes - skipped - arena.used;
  job.boxes = boxes;
  job.max_boxes = max_boxes;
  count = job.n_scales ? model->run(&job) : 0;
  return count > max_boxes ? (int)CASCADE_TOO_MANY_BOXES : count;
}

/* Puts a box into the caller's array, if it fits. Returns the new count, which may not. */
static inline int cascade_emit(cascade_job* job, int count, const int32_t* edges, double score,
                               int label) {
  if (count < job->max_boxes) {
    cascade_box* box = &job->boxes[count];
    box->x = (int)edges[0];
    box->y = (int)edges[1];
    box->w = (int)(edges[2] - edges[0]);
    box->h = (int)(edges[3] - edges[1]);
    box->score = score;
    box->label = label;
  }
  return count + 1;
}

/* A hit's left, top, right and bottom in the frame. They may lie outside it. */
CASCADE_APART void cascade_hit_edges(const cascade_scan* scan, const cascade_level_hit* hit,
                                     int32_t* edges) {
  edges[0] = cascade_scaled(hit->x, hit->scale) - scan->frame.border;
  edges[1] = cascade_scaled(hit->y, hit->scale) - scan->frame.border;
  edges[2] = edges[0] + cascade_scaled((int)scan->model->width, hit->scale);
  edges[3] = edges[1] + cascade_scaled((int)scan->model->height, hit->scale);
}

#endif
