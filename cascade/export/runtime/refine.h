/* From a frame to boxes, for a model with networks. Its tables hold only the stages that propose,
 * and none if it has a proposer. */
#ifndef CASCADE_REFINE_H
#define CASCADE_REFINE_H

#include "detect.h"
#include "../../ext/core/networks/hit_grid.h"
#include "../../ext/core/networks/proposer.h"
#include "../../ext/core/networks/refiner.h"

/* The job's memory holds the networks' scratch, and then candidates up to its end. */
typedef struct {
  const cascade_job* job;
  cascade_picture picture;
  cascade_hit_grid* grid; /* if the stumps propose */
  cascade_candidate* candidates;
  size_t count, room;
} cascade_proposals;

static inline cascade_picture cascade_picture_of(const cascade_frame* frame) {
  const cascade_picture picture = {frame->pixels,      frame->width, frame->height, frame->stride,
                                   frame->pixel_bytes, frame->blue,  frame->green,  frame->red};
  return picture;
}

static inline size_t cascade_scratch_bytes(const cascade_job* job, size_t to_propose) {
  const size_t to_look = cascade_look_bytes((const cascade_refiner*)job->scan.model->refiner);
  return to_look > to_propose ? to_look : to_propose;
}

static inline void cascade_start_proposals(cascade_proposals* proposals, const cascade_job* job,
                                           size_t to_propose) {
  const size_t scratch = cascade_scratch_bytes(job, to_propose);
  proposals->job = job;
  proposals->picture = cascade_picture_of(&job->scan.frame);
  proposals->grid = (cascade_hit_grid*)(void*)job->memory;
  proposals->candidates = (cascade_candidate*)(void*)(job->memory + scratch);
  proposals->count = 0;
  proposals->room = (job->memory_bytes - scratch) / sizeof(cascade_candidate);
}

static inline void cascade_look_at_each(void* context, cascade_candidate* candidates,
                                        int32_t count) {
  const cascade_proposals* proposals = (const cascade_proposals*)context;
  int32_t i;
  for (i = 0; i < count; ++i)
    cascade_look((const cascade_refiner*)proposals->job->scan.model->refiner, &proposals->picture,
                 proposals->job->memory, &candidates[i]);
}

/* Refines the candidates, and gives the caller the boxes whose sides lie within `sizes`. */
static inline int cascade_conclude(cascade_job* job, cascade_proposals* proposals,
                                   const int32_t* sizes) {
  const cascade_classifier* model = job->scan.model;
  const int32_t n_found =
      cascade_refine((const cascade_refiner*)model->refiner, proposals->candidates,
                     (int32_t)proposals->count, cascade_look_at_each, proposals);
  int count = 0, i;
  for (i = 0; i < n_found; ++i) {
    const cascade_candidate* one = &proposals->candidates[i];
    const int32_t w = one->edges[2] - one->edges[0], h = one->edges[3] - one->edges[1];
    const double score = one->confidence / (double)CASCADE_CERTAIN;
    if (w < sizes[0] || h < sizes[1] || (sizes[2] && sizes[3] && (w > sizes[2] || h > sizes[3])))
      continue;
    if (score >= job->threshold && w > 0 && h > 0)
      count = cascade_emit(job, count, one->edges, score, model->n_classes ? (int)one->label : -1);
  }
  return count;
}

/* ---- Where the stumps propose ---- */

static inline void cascade_grid_for(const cascade_job* job, cascade_hit_grid* grid) {
  const cascade_classifier* model = job->scan.model;
  const cascade_frame* frame = &job->scan.frame;
  cascade_lay_out_grid(grid, frame->width + 2 * frame->border, frame->height + 2 * frame->border,
                       model->width, model->height,
                       cascade_scaled((int)model->width, (float)job->first_scale));
}

static inline size_t cascade_refine_memory(const cascade_job* job) {
  cascade_hit_grid grid;
  cascade_grid_for(job, &grid);
  return cascade_scratch_bytes(job, sizeof grid) + (size_t)grid.n_cells * sizeof(cascade_candidate);
}

static inline void cascade_take_hit(void* context, const cascade_level_hit* hit) {
  const cascade_proposals* proposals = (const cascade_proposals*)context;
  const cascade_scan* scan = &proposals->job->scan;
  const int32_t box[4] = {cascade_scaled(hit->x, hit->scale), cascade_scaled(hit->y, hit->scale),
                          cascade_scaled((int)scan->model->width, hit->scale),
                          cascade_scaled((int)scan->model->height, hit->scale)};
  cascade_offer_hit(proposals->grid, proposals->candidates, box, scan->frame.border, hit->total);
}

static inline int cascade_run_refined(cascade_job* job) {
  const int32_t any_size[4] = {0, 0, 0, 0};
  cascade_proposals proposals;
  cascade_start_proposals(&proposals, job, sizeof(cascade_hit_grid));
  cascade_grid_for(job, proposals.grid);
  cascade_clear_grid(proposals.grid, proposals.candidates);
  job->scan.report = cascade_take_hit;
  job->scan.context = &proposals;
  cascade_scan_levels(&job->scan, job->first_scale, job->n_scales);
  proposals.count = (size_t)cascade_gather_hits(proposals.grid, proposals.candidates);
  return cascade_conclude(job, &proposals, any_size);
}

/* ---- Where the proposer does ---- */

/* The step of a level, or 0 after the last. detection/sizes.py has the same rules. */
static inline int64_t cascade_step_of(const cascade_job* job, int32_t number) {
  const cascade_proposer* proposer = (const cascade_proposer*)job->scan.model->proposer;
  const cascade_frame* frame = &job->scan.frame;
  const int32_t* asked = job->asked_sizes;
  const int32_t side = frame->width > frame->height ? frame->width : frame->height;
  int32_t least = cascade_own_size(job, proposer->least, 0);
  int32_t largest = cascade_own_size(job, proposer->largest, 1);
  if (asked[2] || asked[3]) {
    largest = asked[2] && asked[3] ? cascade_size_of(asked[2], asked[3]) : side;
    if (least > largest / 2) least = largest / 2;
  }
  if (asked[0] || asked[1]) {
    least = cascade_size_of(asked[0], asked[1]);
    if (!asked[2] && !asked[3] && least >= largest) largest = side;
  }
  return cascade_level_step((int32_t)cascade_clamp(least, CASCADE_LEAST_SIZE, (int32_t)1 << 18),
                            largest < side ? largest : side, number);
}

/* The most scratch that a level takes. `n_cells` gets the cells of all levels. */
static inline size_t cascade_level_bytes(const cascade_job* job, size_t* n_cells) {
  const cascade_picture size = {NULL, job->scan.frame.width, job->scan.frame.height, 0, 0, 0, 0, 0};
  size_t most = 0;
  int32_t number;
  for (*n_cells = 0, number = 0; cascade_step_of(job, number); ++number) {
    cascade_level level;
    const size_t bytes =
        cascade_open_level(&level, (const cascade_proposer*)job->scan.model->proposer, &size,
                           cascade_step_of(job, number), NULL);
    if (bytes > most) most = bytes;
    *n_cells += (size_t)level.columns * (size_t)level.rows;
  }
  return most;
}

/* It has room for a candidate from each cell of a small frame, and from many of a large one. */
static inline size_t cascade_propose_memory(const cascade_job* job) {
  size_t n_cells;
  const size_t scratch = cascade_scratch_bytes(job, cascade_level_bytes(job, &n_cells));
  return scratch + (n_cells < 512 ? n_cells : 384 + n_cells / 4) * sizeof(cascade_candidate);
}

static inline int cascade_take_candidate(void* context, const cascade_candidate* candidate) {
  cascade_proposals* proposals = (cascade_proposals*)context;
  if (proposals->count == proposals->room) return 0;
  proposals->candidates[proposals->count++] = *candidate;
  return 1;
}

static inline int cascade_run_proposed(cascade_job* job) {
  cascade_proposals proposals;
  size_t n_cells;
  int32_t number;
  cascade_start_proposals(&proposals, job, cascade_level_bytes(job, &n_cells));
  for (number = 0; cascade_step_of(job, number); ++number) {
    cascade_level level;
    cascade_open_level(&level, (const cascade_proposer*)job->scan.model->proposer,
                       &proposals.picture, cascade_step_of(job, number), job->memory);
    if (!cascade_propose(&level, 0, level.rows, cascade_take_candidate, &proposals))
      return CASCADE_TOO_MANY_HITS;
  }
  /* A level spans an octave, which is too coarse for sizes that were asked for. */
  return cascade_conclude(job, &proposals, job->asked_sizes);
}

#endif
