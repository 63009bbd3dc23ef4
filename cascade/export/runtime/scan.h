/* The scan, with exactly cv2's hits. It holds one strip of an integral image, as tall as the
 * window, and takes the strip's row of windows through the stages together. */
#ifndef CASCADE_SCAN_H
#define CASCADE_SCAN_H

#include "detect.h"
#include "resize.h"

/* With 128-bit vectors, neighbouring windows are evaluated as one block. Without them it pays more
 * to take one window at a time, and to leave out those that cv2 skips. */
#if CASCADE_VECTORS
#define CASCADE_VECTOR __attribute__((vector_size(16), aligned(2), may_alias))
#define CASCADE_MASK(holds) (holds)
#else
#define CASCADE_VECTOR
#define CASCADE_MASK(holds) (-(holds))
#endif

enum { CASCADE_MOST_SCALES = 10000, CASCADE_OVERHANG = 8 }; /* of a block, past a row's end */

/* Windows of one row, each named by its number in the row. */
typedef struct cascade_windows {
  uint16_t *each, *blocks; /* a block is named by its first window */
  int count, n_blocks;
} cascade_windows;

/* A window that passed every stage, in the pixels of its level. */
typedef struct {
  double total; /* the sum of all trees */
  float scale;
  uint16_t x, y;
} cascade_level_hit;

typedef struct cascade_scan {
  const cascade_classifier* model;
  cascade_frame frame;
  double scale_factor, first_scale;
  int n_scales;
  int32_t least[2], most[2]; /* of a window */
  void (*report)(void* context, const cascade_level_hit* hit);
  void* context;

  int level_width, level_row, n_windows;
  /* Where windows are 2 apart, a row holds its even columns and then, from `half`, its odd ones.
   * So the same corner of neighbouring windows is always side by side. */
  int step, half;
  uint16_t* offsets; /* of each column of the window */
  void** rows;       /* the strip, from the top */
  cascade_tap* taps;
  uint8_t* pixels;   /* the level's last row; for Haar, a ring of a window's rows */
  uint32_t* squares; /* Haar: the integral of the squares, over the window's inner rows */

  cascade_windows live;
  float *sums, *terms, *norms; /* these and the next are per window */
  uint16_t* codes;
  int32_t* next_nodes;
  double* totals;
} cascade_scan;

static inline int cascade_sum_bytes(const cascade_classifier* model) {
  return model->kind == CASCADE_LBP ? 2 : 4;
}

/* ---- Memory ---- */

typedef struct {
  uint8_t* start; /* NULL while the size is only being added up */
  size_t used;
} cascade_arena;

CASCADE_APART void* cascade_take(cascade_arena* arena, int count, size_t bytes) {
  uint8_t* const taken = arena->start ? arena->start + arena->used : NULL;
  size_t i;
  bytes = ((size_t)count * bytes + 7) / 8 * 8;
  for (i = 0; taken && i < bytes; ++i) taken[i] = 0; /* blocks read past what is written */
  arena->used += bytes;
  return taken;
}

/* Lays out the scan's arrays for a first level of this width, which is the widest. */
static inline void cascade_lay_out(cascade_scan* scan, int width, float scale,
                                   cascade_arena* arena) {
  const cascade_classifier* model = scan->model;
  const int haar = model->kind == CASCADE_HAAR, columns = width + 2 + CASCADE_OVERHANG;
  /* From a scale of 2 on, windows are 1 apart, but the level is at most half the frame's width. */
  const int n =
      (scale < 2 ? scan->frame.width / 2 + scan->frame.border + 1 : width) + CASCADE_OVERHANG;
  int y;
  scan->rows = (void**)cascade_take(arena, model->height + 1, sizeof(void*));
  for (y = 0; y <= model->height; ++y) {
    void* const row = cascade_take(arena, columns, (size_t)cascade_sum_bytes(model));
    if (row) scan->rows[y] = row;
  }
  scan->offsets = (uint16_t*)cascade_take(arena, model->width + 1, 2);
  scan->taps = (cascade_tap*)cascade_take(arena, width, sizeof(cascade_tap));
  scan->pixels = (uint8_t*)cascade_take(arena, haar ? model->height : 1, (size_t)width);
  scan->squares = (uint32_t*)cascade_take(arena, haar * columns, 4);
  scan->live.each = (uint16_t*)cascade_take(arena, n, 2);
  scan->live.blocks = (uint16_t*)cascade_take(arena, n, 2);
  scan->sums = (float*)cascade_take(arena, n, 4);
  scan->terms = (float*)cascade_take(arena, n, 4);
  scan->norms = (float*)cascade_take(arena, haar * n, 4);
  scan->codes = (uint16_t*)cascade_take(arena, !haar * n, 2);
  scan->next_nodes = (int32_t*)cascade_take(arena, model->jumps ? n : 0, 4);
  scan->totals = (double*)cascade_take(arena, n, 8);
}

/* ---- Scales ---- */

/* A length at a scale. cv2 multiplies as floats. */
static inline int32_t cascade_scaled(int length, float scale) {
  return cascade_round((double)((float)length * scale));
}

static inline int cascade_level_side(const cascade_scan* scan, int side, float scale) {
  return (int)cascade_round((double)((float)(side + 2 * scan->frame.border) / scale));
}

/* The side of the window, margin and all, that frames an object. */
static inline int32_t cascade_window_side(int32_t object, int32_t window, int32_t margin) {
  return cascade_round((double)(object * window) / (window - 2 * margin));
}

/* The sizes asked for, and the model's for the rest, unless those contradict them. */
static inline void cascade_choose_sizes(cascade_scan* scan, const cascade_job* job) {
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

/* Counts the scales that cv2 would scan, or gives -1 for too many. They follow one another from
 * `first`. If no window has a wanted size, cv2 takes the nearest. */
static inline int cascade_choose_scales(const cascade_scan* scan, double* first) {
  const cascade_classifier* model = scan->model;
  const int32_t width = scan->frame.width + 2 * scan->frame.border;
  const int32_t height = scan->frame.height + 2 * scan->frame.border;
  const int limited = scan->most[0] && scan->most[1];
  int64_t nearest = -1;
  int n_fitting = 0, n_wanted = 0;
  double scale;
  for (scale = 1; scale < CASCADE_MOST_SIDE && cascade_round(model->width * scale) <= width &&
                  cascade_round(model->height * scale) <= height;
       scale *= scan->scale_factor) {
    const int32_t w = cascade_scaled(model->width, (float)scale);
    const int32_t h = cascade_scaled(model->height, (float)scale);
    const int32_t dw = w - scan->least[0], dh = h - scan->least[1];
    const int64_t distance = (int64_t)dw * dw + (int64_t)dh * dh;
    if (++n_fitting > CASCADE_MOST_SCALES) return -1;
    if (dw >= 0 && dh >= 0 && w <= (limited ? scan->most[0] : width) &&
        h <= (limited ? scan->most[1] : height)) {
      if (!n_wanted++) *first = scale;
    } else if (!n_wanted && (nearest < 0 || distance < nearest)) {
      nearest = distance;
      *first = scale;
    }
  }
  return n_wanted ? n_wanted : n_fitting > 0;
}

/* Chooses the scales, and takes the scan's arrays from the start of the job's memory, if it has any
 * yet. Returns their bytes, or 0 for too many scales. */
CASCADE_RARE CASCADE_APART size_t cascade_open_scan(cascade_scan* scan, cascade_job* job) {
  cascade_arena arena = {job->memory, 0};
  scan->model = job->model;
  scan->frame = job->frame;
  scan->scale_factor = job->scale_factor;
  scan->first_scale = 1;
  cascade_choose_sizes(scan, job);
  scan->n_scales = cascade_choose_scales(scan, &scan->first_scale);
  if (scan->n_scales < 0) return 0;
  cascade_lay_out(scan, cascade_level_side(scan, scan->frame.width, (float)scan->first_scale),
                  (float)scan->first_scale, &arena);
  if (job->memory) {
    job->memory += arena.used;
    job->memory_bytes -= arena.used;
  }
  return arena.used;
}

/* ---- A row of windows ---- */

/* Makes the windows ready for the nodes from `first` on. */
CASCADE_APART void cascade_begin(cascade_scan* scan, cascade_windows* windows, int first,
                                 float* sums) {
  const int lanes = CASCADE_VECTORS ? 16 / cascade_sum_bytes(scan->model) : 1;
  const uint16_t* each = windows->each;
  uint16_t* blocks = windows->blocks;
  const int count = windows->count;
  int n_blocks = 0, covered = 0, i;
  for (i = 0; i < count; ++i) {
    const int window = each[i], opens = window >= covered;
    blocks[n_blocks] = (uint16_t)window;
    n_blocks += opens;
    covered += -opens & (window + lanes - covered); /* a branch would often be guessed wrong */
    sums[window] = 0;
  }
  windows->n_blocks = n_blocks;
  for (i = 0; scan->model->jumps && i < count; ++i) scan->next_nodes[each[i]] = first;
}

/* Sums the nodes in doubles, as cv2 does, into `totals`. */
CASCADE_APART void cascade_sum_exactly(cascade_scan* scan, cascade_windows* windows, int first,
                                       int end) {
  int i;
  cascade_begin(scan, windows, first, scan->terms);
  for (i = 0; i < windows->count; ++i) scan->totals[windows->each[i]] = 0;
  for (; first < end; ++first) {
    scan->model->add_nodes(scan, windows, first, first + 1, scan->terms);
    for (i = 0; i < windows->count; ++i) {
      const int window = windows->each[i];
      scan->totals[window] += (double)scan->terms[window];
      scan->terms[window] = 0;
    }
  }
}

/* Keeps the live windows that pass a stage. Doubles are slow on small processors, so they decide
 * only where floats leave a doubt. */
CASCADE_APART void cascade_run_stage(cascade_scan* scan, const cascade_stage* stage, int first) {
  const float threshold = stage->threshold, doubt = stage->doubt;
  uint16_t* each = scan->live.each;
  const int count = scan->live.count;
  cascade_windows one = {NULL, NULL, 1, 1};
  int n_passed = 0, skipped = -1, i;
  cascade_begin(scan, &scan->live, first, scan->sums);
  if (CASCADE_VECTORS)
    scan->model->add_nodes(scan, &scan->live, first, (int)stage->end, scan->sums);
  for (i = 0; i < count; ++i) {
    const int window = each[i], visited = window != skipped;
    one.each = one.blocks = each + i;
    if (!CASCADE_VECTORS) {
      if (!visited) continue;
      scan->model->add_nodes(scan, &one, first, (int)stage->end, scan->sums);
    }
    const float lead = scan->sums[window] - threshold;
    int passes = lead > 0;
    if (lead * lead <= doubt * doubt) {
      cascade_sum_exactly(scan, &one, first, (int)stage->end);
      passes = scan->totals[window] >= (double)threshold;
    }
    /* cv2 does not visit the window after one that the first stage rejects. */
    skipped = (window + 1) | ((visited & !passes & !first) - 1);
    each[n_passed] = (uint16_t)window;
    n_passed += visited & passes;
  }
  scan->live.count = n_passed;
}

static inline void cascade_scan_row(cascade_scan* scan, float scale, int y) {
  const cascade_classifier* model = scan->model;
  int first = 0, i;
  for (i = 0; i < model->n_stages && scan->live.count; first = (int)model->stages[i++].end)
    cascade_run_stage(scan, &model->stages[i], first);
  if (CASCADE_VECTORS && scan->live.count) cascade_sum_exactly(scan, &scan->live, 0, first);
  for (i = 0; i < scan->live.count; ++i) {
    const int window = scan->live.each[i];
    cascade_windows one = {scan->live.each + i, scan->live.each + i, 1, 1};
    if (!CASCADE_VECTORS) cascade_sum_exactly(scan, &one, 0, first);
    const cascade_level_hit hit = {scan->totals[window], scale, (uint16_t)(window * scan->step),
                                   (uint16_t)y};
    scan->report(scan->context, &hit);
  }
}

/* ---- Levels ---- */

/* From the place of a row's column to that of the next, in turn with `turn - hop`. */
static inline int cascade_first_hop(const cascade_scan* scan) {
  return scan->step == 2 ? scan->half : 1;
}

static inline int cascade_turn(const cascade_scan* scan) { return scan->step == 2 ? 1 : 2; }

/* Moves the strip down by a row of pixels. Sums may wrap around, and may start from anything,
 * since only their differences are used. Vectors compare with a sign, so they take 128 off. */
static inline void cascade_push_row(cascade_scan* scan, const uint8_t* pixels) {
  const int height = (int)scan->model->height, width = scan->level_width, turn = cascade_turn(scan);
  void *const above = scan->rows[height], *const row = scan->rows[0];
  ptrdiff_t hop = cascade_first_hop(scan), at = hop;
  uint32_t sum = 0;
  int x;
  for (x = 0; x < height; ++x) scan->rows[x] = scan->rows[x + 1];
  scan->rows[height] = row;
  if (scan->model->kind == CASCADE_LBP)
    for (x = 0; x < width; ++x, at += hop = turn - hop)
      ((uint16_t*)row)[at] =
          (uint16_t)(((uint16_t*)above)[at] + (sum += pixels[x] - 128u * CASCADE_VECTORS));
  else
    for (x = 0; x < width; ++x, at += hop = turn - hop)
      ((uint32_t*)row)[at] = ((uint32_t*)above)[at] + (sum += pixels[x]);
}

static inline int cascade_divide_up(int a, int b) { return (a + b - 1) / b; }

static inline void cascade_scan_level(cascade_scan* scan, float scale, int n_stripes) {
  const cascade_classifier* model = scan->model;
  const cascade_frame* frame = &scan->frame;
  const int width = cascade_level_side(scan, frame->width, scale);
  const int height = cascade_level_side(scan, frame->height, scale);
  const int step = scale < 2 ? 2 : 1, across = width - (int)model->width + 1;
  const int down = height - (int)model->height + 1;
  /* cv2 shares the rows among stripes, and loses a level's last row when they divide evenly. */
  const int stripe = cascade_divide_up(down / step, n_stripes);
  const int reached = n_stripes * step * (stripe > 1 ? stripe : 1);
  double ratio = cascade_ratio(frame->width + 2 * frame->border, width);
  int x, y;
  if (across < 1) return;
  scan->level_width = width;
  scan->n_windows = cascade_divide_up(across, step);
  scan->step = step;
  scan->half = width / 2 + 1;
  for (x = 0; x <= model->width; ++x)
    scan->offsets[x] = (uint16_t)(x / step + x % step * scan->half);
  for (x = 0; x < width; ++x) scan->taps[x] = cascade_tap_at(ratio, x, frame->width, frame->border);
  ratio = cascade_ratio(frame->height + 2 * frame->border, height);
  for (y = 1 - (int)model->height; y < down && y < reached; ++y) { /* the window's top */
    const int row = scan->level_row = y + (int)model->height - 1;
    uint8_t* pixels = scan->pixels + (model->kind == CASCADE_HAAR) * (row % model->height) * width;
    cascade_resize_row(frame, model->channel,
                       cascade_tap_at(ratio, row, frame->height, frame->border), scan->taps, width,
                       pixels);
    cascade_push_row(scan, pixels);
    scan->live.count = y >= 0 && y % step == 0 ? scan->n_windows : 0;
    for (x = 0; x < scan->live.count; ++x) scan->live.each[x] = (uint16_t)x;
    if (model->open_row) scan->live.count = model->open_row(scan);
    cascade_scan_row(scan, scale, y);
  }
}

/* Reports every hit, by scale, then y, then x. */
CASCADE_BUSY CASCADE_APART void cascade_scan_levels(cascade_scan* scan) {
  double scale = scan->first_scale;
  int n_scales = scan->n_scales;
  const int across =
      cascade_level_side(scan, scan->frame.width, (float)scale) - (int)scan->model->width + 1;
  const int n_stripes = across > 0 ? cascade_divide_up(across, 32) : 1;
  for (; n_scales--; scale *= scan->scale_factor) cascade_scan_level(scan, (float)scale, n_stripes);
}

#endif
