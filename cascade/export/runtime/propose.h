/* From a frame to boxes, for a model with a proposer. It needs nothing of the scan. */
#ifndef CASCADE_PROPOSE_H
#define CASCADE_PROPOSE_H

#include "refine.h"
/* This comes last, so that it takes the fast loops. */
#include "../../ext/core/networks/proposer.h"

/* The step of a level, or 0 after the last. detection/sizes.py has the same rules. */
static inline int64_t cascade_step_of(const cascade_job* job, int32_t number) {
  const cascade_proposer* proposer = (const cascade_proposer*)job->model->proposer;
  const int32_t* asked = job->asked_sizes;
  const int32_t side = cascade_longer_side(job);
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
  const cascade_picture size = {NULL, job->frame.width, job->frame.height, 0, 0, 0, 0, 0};
  size_t most = 0;
  int32_t number;
  for (*n_cells = 0, number = 0; cascade_step_of(job, number); ++number) {
    cascade_level level;
    const size_t bytes = cascade_open_level(&level, (const cascade_proposer*)job->model->proposer,
                                            &size, cascade_step_of(job, number), NULL);
    if (bytes > most) most = bytes;
    *n_cells += (size_t)level.columns * (size_t)level.rows;
  }
  return most;
}

/* It has room for a candidate from each cell of a small frame, and from many of a large one. */
static inline size_t cascade_propose_memory(cascade_job* job) {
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
    cascade_open_level(&level, (const cascade_proposer*)job->model->proposer,
                       &proposals.view.picture, cascade_step_of(job, number), job->memory);
    if (!cascade_propose(&level, 0, level.rows, cascade_take_candidate, &proposals))
      return CASCADE_TOO_MANY_HITS;
  }
  /* A level spans an octave, which is too coarse for sizes that were asked for. */
  return cascade_conclude(job, &proposals, job->asked_sizes);
}

#endif
