/* Runs exported headers on the frames in jobs.bin, and writes results.bin: see tests/runtimes.py.
 * models.h includes the headers and lists their models as MODELS. */
#include "models.h"

typedef struct {
  double scale_factor, threshold;
  int32_t min_width, min_height, max_width, max_height, keep_parts;
  int32_t model, width, height, stride, format, spare_bytes, max_boxes;
} job_header;

#if !__STDC_HOSTED__
#include "bare_metal.h"
#else
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static FILE *jobs, *results;
static void open_files(void) {
  jobs = fopen("jobs.bin", "rb");
  results = fopen("results.bin", "wb");
}
static int take(void* data, size_t bytes) { return fread(data, 1, bytes, jobs) == bytes; }
static void give(const void* data, size_t bytes) { fwrite(data, 1, bytes, results); }
static double cost(void) { return (double)clock() / CLOCKS_PER_SEC; }
static double used_stack(void) { return 0; }
#endif

/* Called through this, it cannot keep its variables in main's part of the stack. */
static __typeof__(cascade_detect)* volatile detect = cascade_detect;

int main(void) {
  static const cascade_classifier* const models[] = {MODELS};
  job_header job;
  open_files();
  while (take(&job, sizeof job)) {
    const cascade_options options = {job.scale_factor, job.threshold, job.min_width,
                                     job.min_height,   job.max_width, job.max_height,
                                     job.keep_parts};
    const size_t needed =
        cascade_workspace_size(models[job.model], job.width, job.height, &options);
    const size_t bytes = needed + (size_t)job.spare_bytes;
    const size_t frame_bytes = (size_t)job.stride * (size_t)job.height;
    /* Each is just large enough, and the workspace is misaligned, for the sanitizers to judge. */
    uint8_t *pixels = (uint8_t*)malloc(frame_bytes), *workspace = (uint8_t*)malloc(bytes + 1);
    cascade_box* boxes = (cascade_box*)malloc((size_t)job.max_boxes * sizeof(cascade_box));
    double head[4];
    int count, i;
    take(pixels, frame_bytes);
    used_stack();
    head[0] = -cost();
    count =
        detect(models[job.model], pixels, job.width, job.height, job.stride,
               (cascade_format)job.format, &options, workspace + 1, bytes, boxes, job.max_boxes);
    head[0] += cost();
    head[1] = (double)needed;
    head[2] = used_stack();
    head[3] = count;
    give(head, sizeof head);
    for (i = 0; i < (count == CASCADE_TOO_MANY_BOXES ? job.max_boxes : count); ++i) {
      const cascade_box* box = &boxes[i];
      const double row[6] = {(double)box->x, (double)box->y, (double)box->w,
                             (double)box->h, box->score,     (double)box->label};
      give(row, sizeof row);
    }
    free(boxes);
    free(workspace);
    free(pixels);
  }
  return 0;
}
