/* The two functions that a program calls. */
#ifndef CASCADE_DETECT_H
#define CASCADE_DETECT_H

#include "frame.h"

/* One call's work. The model's `memory` and `run` come from merge.h, stumps.h or propose.h. */
typedef struct cascade_job {
  const cascade_classifier* model;
  cascade_frame frame;
  double scale_factor, threshold;
  int keep_parts;
  int32_t asked_sizes[4]; /* those of the options */
  uint8_t* memory;        /* what is left of the workspace */
  size_t memory_bytes;
  cascade_box* boxes;
  int max_boxes;
} cascade_job;

static inline int32_t cascade_longer_side(const cascade_job* job) {
  return job->frame.width > job->frame.height ? job->frame.width : job->frame.height;
}

/* One of the model's own sizes, for this frame. In a smaller frame than its scenes, the least
 * objects are smaller too. In a larger one, the largest objects grow. */
CASCADE_APART int32_t cascade_own_size(const cascade_job* job, int32_t size, int is_largest) {
  const int32_t side = cascade_longer_side(job), own = job->model->scene_side;
  const int32_t most = (int32_t)1 << 20;
  const double scaled = (double)size * ((side > own) == is_largest ? side : own) / own;
  return scaled < most ? (int32_t)scaled : most;
}

/* Fills in what does not depend on the pixels. Returns the workspace's size, or 0. */
CASCADE_RARE CASCADE_APART size_t cascade_plan(cascade_job* job, const cascade_classifier* model,
                                               int width, int height,
                                               const cascade_options* options) {
  static const cascade_options defaults = {0, 0, 0, 0, 0, 0, 0};
  const int quarter = (width < height ? width : height) / 4;
  size_t bytes;
  int i;
  if (!options) options = &defaults;
  if (!model || width < 1 || height < 1 || width > CASCADE_MOST_SIDE || height > CASCADE_MOST_SIDE)
    return 0;
  job->model = model;
  job->frame.width = width;
  job->frame.height = height;
  job->frame.border = model->reach < quarter ? (int)model->reach : quarter;
  job->scale_factor = options->scale_factor == 0 ? 1.1 : options->scale_factor;
  job->threshold = options->threshold == 0 ? model->threshold : options->threshold;
  job->keep_parts = options->keep_parts;
  job->memory = NULL;
  if (!(job->scale_factor > 1) || !(job->threshold <= job->threshold)) return 0; /* or NaN */
  for (i = 0; i < 4; ++i) {
    const int32_t most = (int32_t)1 << 20; /* beyond any frame, and safe from overflow */
    const int32_t asked = i < 2 ? (i ? options->min_height : options->min_width)
                                : (i == 2 ? options->max_width : options->max_height);
    if (asked < 0) return 0;
    job->asked_sizes[i] = asked < most ? asked : most;
  }
  bytes = model->memory(job);
  return bytes ? bytes + 7 : 0; /* the workspace may start at any address */
}

/* The bytes that cascade_detect() needs for such frames, or 0 if it would refuse the arguments. */
static inline size_t cascade_workspace_size(const cascade_classifier* model, int width, int height,
                                            const cascade_options* options) {
  cascade_job job;
  return cascade_plan(&job, model, width, height, options);
}

/* Finds the objects in a frame, best first. Returns their number, or an error, which is negative.
 * `stride` is the bytes from one row to the next. Threads need a workspace each. */
static inline int cascade_detect(const cascade_classifier* model, const uint8_t* pixels, int width,
                                 int height, int stride, cascade_format format,
                                 const cascade_options* options, void* workspace,
                                 size_t workspace_bytes, cascade_box* boxes, int max_boxes) {
  cascade_job job;
  const size_t needed = cascade_plan(&job, model, width, height, options);
  const size_t skipped = (size_t)(0 - (uintptr_t)workspace) % 8;
  int count;
  if (!needed || !pixels || (unsigned)format > CASCADE_YUYV ||
      (format == CASCADE_YUYV && width % 2) || max_boxes < 0 || (max_boxes && !boxes))
    return CASCADE_BAD_ARGUMENT;
  job.frame.pixels = pixels;
  job.frame.stride = stride;
  cascade_set_format(&job.frame, format, (int)model->needs_colour);
  if (stride < width * job.frame.pixel_bytes) return CASCADE_BAD_ARGUMENT;
  if (model->needs_colour && format == CASCADE_GREY) return CASCADE_NEEDS_COLOUR;
  if (!workspace || workspace_bytes < needed) return CASCADE_SMALL_WORKSPACE;

  job.memory = (uint8_t*)workspace + skipped;
  job.memory_bytes = workspace_bytes - skipped;
  job.boxes = boxes;
  job.max_boxes = max_boxes;
  count = model->run(&job);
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

#endif
