/* The runtime as module.mjs calls it. build.py builds it once for each way to find boxes.
 * The model's tables arrive as data, so their functions are filled in here. */
#ifdef CASCADE_PROPOSED
#include "propose.h"
#else
#include "haar.h"
#include "lbp.h"
#ifdef CASCADE_REFINED
#include "stumps.h"
#else
#include "merge.h"
#endif
#endif

#define EXPORT(name) __attribute__((export_name(name)))

static cascade_options options;

EXPORT("prepare")
size_t prepare(cascade_classifier* model, int width, int height, double scale_factor,
               double threshold, int min_width, int min_height, int max_width, int max_height,
               int keep_parts) {
#ifdef CASCADE_PROPOSED
  model->memory = cascade_propose_memory;
  model->run = cascade_run_proposed;
#else
  model->add_nodes = model->kind == CASCADE_HAAR  ? cascade_add_haar
                     : model->kind == CASCADE_LBP ? cascade_add_lbp
                                                  : cascade_add_wide_lbp;
  model->open_row = model->kind == CASCADE_HAAR ? cascade_open_haar_row : NULL;
#ifdef CASCADE_REFINED
  model->memory = cascade_refine_memory;
  model->run = cascade_run_refined;
#else
  model->memory = cascade_merge_memory;
  model->run = cascade_run_merged;
#endif
#endif
  options = (cascade_options){scale_factor, threshold,  min_width, min_height,
                              max_width,    max_height, keep_parts};
  return cascade_workspace_size(model, width, height, &options);
}

EXPORT("detect")
int detect(const cascade_classifier* model, const uint8_t* pixels, int width, int height,
           int stride, cascade_format format, void* workspace, size_t workspace_bytes,
           cascade_box* boxes, int max_boxes) {
  return cascade_detect(model, pixels, width, height, stride, format, &options, workspace,
                        workspace_bytes, boxes, max_boxes);
}
