/* From candidates to boxes. The candidates come from stumps.h or from propose.h. */
#ifndef CASCADE_REFINE_H
#define CASCADE_REFINE_H

#include "detect.h"
#include "sample.h"
/* This comes last, so that it takes the fast loops. */
#include "../../ext/core/networks/refiner.h"

/* The job's memory holds the networks' scratch, and then candidates up to its end. */
typedef struct {
  const cascade_job* job;
  cascade_view view;
  cascade_candidate* candidates;
  size_t count, room;
} cascade_proposals;

static inline cascade_picture cascade_picture_of(const cascade_frame* frame) {
  const cascade_picture picture = {frame->pixels,      frame->width, frame->height, frame->stride,
                                   frame->pixel_bytes, frame->blue,  frame->green,  frame->red};
  return picture;
}

static inline size_t cascade_scratch_bytes(const cascade_job* job, size_t to_propose) {
  const size_t to_look = cascade_look_bytes((const cascade_refiner*)job->model->refiner);
  return to_look > to_propose ? to_look : to_propose;
}

static inline void cascade_start_proposals(cascade_proposals* proposals, const cascade_job* job,
                                           size_t to_propose) {
  const size_t scratch = cascade_scratch_bytes(job, to_propose);
  proposals->job = job;
  proposals->view.picture = cascade_picture_of(&job->frame);
  proposals->view.frame = &job->frame;
  proposals->candidates = (cascade_candidate*)(void*)(job->memory + scratch);
  proposals->count = 0;
  proposals->room = (job->memory_bytes - scratch) / sizeof(cascade_candidate);
}

static inline void cascade_look_at_each(void* context, cascade_candidate* candidates,
                                        int32_t count) {
  const cascade_proposals* proposals = (const cascade_proposals*)context;
  int32_t i;
  for (i = 0; i < count; ++i)
    cascade_look((const cascade_refiner*)proposals->job->model->refiner, &proposals->view.picture,
                 proposals->job->memory, &candidates[i]);
}

/* Refines the candidates, and gives the caller the boxes whose sides lie within `sizes`. */
static inline int cascade_conclude(cascade_job* job, cascade_proposals* proposals,
                                   const int32_t* sizes) {
  const cascade_classifier* model = job->model;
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

#endif
