/* From a frame to boxes, for a model whose stumps propose. Its tables hold only those stages. */
#ifndef CASCADE_STUMPS_H
#define CASCADE_STUMPS_H

#include "refine.h"
#include "scan.h"
/* This comes last, so that it takes the fast loops. */
#include "../../ext/core/networks/hit_grid.h"

typedef struct {
  cascade_scan scan;
  cascade_hit_grid* grid;
  cascade_candidate* cells;
} cascade_collector;

static inline void cascade_grid_for(const cascade_scan* scan, cascade_hit_grid* grid) {
  const cascade_classifier* model = scan->model;
  const cascade_frame* frame = &scan->frame;
  cascade_lay_out_grid(grid, frame->width + 2 * frame->border, frame->height + 2 * frame->border,
                       model->width, model->height,
                       cascade_scaled((int)model->width, (float)scan->first_scale));
}

static inline size_t cascade_refine_memory(cascade_job* job) {
  cascade_scan scan;
  cascade_hit_grid grid;
  const size_t to_scan = cascade_open_scan(&scan, job);
  if (!to_scan) return 0;
  cascade_grid_for(&scan, &grid);
  return to_scan + cascade_scratch_bytes(job, sizeof grid) +
         (size_t)grid.n_cells * sizeof(cascade_candidate);
}

static inline void cascade_take_hit(void* context, const cascade_level_hit* hit) {
  const cascade_collector* collector = (const cascade_collector*)context;
  const cascade_scan* scan = &collector->scan;
  const int32_t box[4] = {cascade_scaled(hit->x, hit->scale), cascade_scaled(hit->y, hit->scale),
                          cascade_scaled((int)scan->model->width, hit->scale),
                          cascade_scaled((int)scan->model->height, hit->scale)};
  cascade_offer_hit(collector->grid, collector->cells, box, scan->frame.border, hit->total);
}

static inline int cascade_run_refined(cascade_job* job) {
  const int32_t any_size[4] = {0, 0, 0, 0};
  cascade_collector collector;
  cascade_proposals proposals;
  cascade_open_scan(&collector.scan, job);
  cascade_start_proposals(&proposals, job, sizeof(cascade_hit_grid));
  collector.grid = (cascade_hit_grid*)(void*)job->memory;
  collector.cells = proposals.candidates;
  cascade_grid_for(&collector.scan, collector.grid);
  cascade_clear_grid(collector.grid, collector.cells);
  collector.scan.report = cascade_take_hit;
  collector.scan.context = &collector;
  cascade_scan_levels(&collector.scan);
  proposals.count = (size_t)cascade_gather_hits(collector.grid, collector.cells);
  return cascade_conclude(job, &proposals, any_size);
}

#endif
