/* Candidates: the boxes that the proposer or the stumps hand to the refiner, and their merging. */
#ifndef CASCADE_CANDIDATES_H
#define CASCADE_CANDIDATES_H

#include "layers.h"

enum {
  CASCADE_SUBPIXELS = 16,    /* the unit of a candidate's edges */
  CASCADE_SHARE_ONE = 256,   /* 1, as an overlap, a context or a candidate's support */
  CASCADE_CERTAIN = 65536,   /* 1, as a confidence */
  CASCADE_BOX_OUTPUTS = 5,   /* the log odds, and a shift for each edge; classes follow */
  CASCADE_SAME_HIT = 154,    /* candidates that overlap by more get one look */
  CASCADE_SAME_OBJECT = 128, /* boxes that overlap by more are averaged */
  CASCADE_LEAST_CONFIDENCE = 512
};

typedef struct {
  int32_t edges[4];   /* left, top, right, bottom; whole pixels once cascade_refine() returns */
  int32_t confidence; /* that it is an object; in the end, that it is one of its class */
  int32_t label;
  int32_t label_confidence;
  int32_t odds;    /* the confidence as log2 of its odds; for a hit of the stumps, their sum */
  int32_t support; /* the hits or cells behind it, each times its confidence */
} cascade_candidate;

/* 2 to the power of -x, for an output x >= 0, as a confidence. A parabola is within 0.3%. */
CASCADE_FUNCTION int32_t cascade_halved(int32_t x) {
  const int32_t part = x % CASCADE_OUTPUT_ONE, whole = x / CASCADE_OUTPUT_ONE;
  return whole > 16 ? 0 : (CASCADE_CERTAIN - 43 * part + 11 * part * part / 1024) >> whole;
}

/* log2 of x >= 1 as an output, with straight lines between the powers of two. */
CASCADE_FUNCTION int32_t cascade_log2(int32_t x) {
  int32_t whole = 0;
  while (x >> whole > 1) ++whole;
  return (whole - 1) * CASCADE_OUTPUT_ONE + (int32_t)((int64_t)x * CASCADE_OUTPUT_ONE >> whole);
}

CASCADE_FUNCTION int32_t cascade_confidence(int32_t odds) {
  const int64_t rest = cascade_halved(odds < 0 ? -odds : odds);
  return (int32_t)((odds < 0 ? rest : (int64_t)CASCADE_CERTAIN) * CASCADE_CERTAIN /
                   (CASCADE_CERTAIN + rest));
}

CASCADE_FUNCTION int64_t cascade_area_within(const int32_t* edges) {
  return (int64_t)(edges[2] - edges[0]) * (edges[3] - edges[1]);
}

CASCADE_FUNCTION int64_t cascade_intersection(const int32_t* a, const int32_t* b) {
  const int64_t w = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
  const int64_t h = (a[3] < b[3] ? a[3] : b[3]) - (a[1] > b[1] ? a[1] : b[1]);
  return w > 0 && h > 0 ? w * h : 0;
}

/* Whether the intersection over union is above a share. */
CASCADE_FUNCTION int cascade_overlap_above(const int32_t* a, const int32_t* b, int32_t share) {
  const int64_t shared = cascade_intersection(a, b);
  return shared && shared * CASCADE_SHARE_ONE >
                       share * (cascade_area_within(a) + cascade_area_within(b) - shared);
}

/* Gives a candidate the odds and the edges that a network's last layer says. */
CASCADE_FUNCTION void cascade_move(const cascade_layer* last, const cascade_map* input,
                                   const uint8_t* corner, const cascade_picture* picture,
                                   cascade_candidate* candidate) {
  int32_t* edges = candidate->edges;
  const int64_t sides[2] = {edges[2] - edges[0], edges[3] - edges[1]};
  const int64_t limits[2] = {picture->width, picture->height};
  int32_t i;
  for (i = 0; i < 4; ++i) {
    const int64_t shift =
        cascade_output(last, 1 + i, input, corner) * sides[i % 2] / CASCADE_OUTPUT_ONE;
    edges[i] = (int32_t)cascade_clamp(edges[i] + shift, 0, limits[i % 2] * CASCADE_SUBPIXELS);
  }
  candidate->odds = cascade_output(last, 0, input, corner);
  candidate->confidence = cascade_confidence(candidate->odds);
  if (edges[2] - edges[0] < CASCADE_SUBPIXELS || edges[3] - edges[1] < CASCADE_SUBPIXELS)
    candidate->confidence = 0;
}

/* ---- Before the refiner looks ---- */

/* An order from left to right, in which only equal candidates tie. */
CASCADE_FUNCTION int cascade_is_before(const cascade_candidate* a, const cascade_candidate* b) {
  int32_t i;
  for (i = 0; i < 4; ++i)
    if (a->edges[i] != b->edges[i]) return a->edges[i] < b->edges[i];
  return a->odds != b->odds ? a->odds > b->odds : a->support > b->support;
}

/* Shell's sort, which needs no memory. */
CASCADE_FUNCTION void cascade_sort_by_place(cascade_candidate* candidates, int32_t count) {
  int32_t gap = 1, i, at;
  while (gap < count / 3) gap = 3 * gap + 1;
  for (; gap; gap /= 3)
    for (i = gap; i < count; ++i) {
      const cascade_candidate one = candidates[i];
      for (at = i; at >= gap && cascade_is_before(&one, &candidates[at - gap]); at -= gap)
        candidates[at] = candidates[at - gap];
      candidates[at] = one;
    }
}

/* Makes a candidate the mean of itself and the losers in nearly its place, and gives it their
 * support. It reads only losers and changes only itself, so the winners may come in any order. */
CASCADE_FUNCTION void cascade_absorb(cascade_candidate* sorted, int32_t count, int32_t number) {
  cascade_candidate* one = &sorted[number];
  const int32_t left = one->edges[0], width = one->edges[2] - left;
  int64_t sums[4], weight = one->support;
  int32_t step, i, edge;
  for (edge = 0; edge < 4; ++edge) sums[edge] = weight * one->edges[edge];
  for (step = -1; step <= 1; step += 2)
    for (i = number + step; i >= 0 && i < count; i += step) {
      const cascade_candidate* other = &sorted[i];
      if (!other->label) continue;
      if ((other->edges[0] - left) * step > width) break;
      if (!cascade_overlap_above(one->edges, other->edges, CASCADE_SAME_HIT)) continue;
      for (edge = 0; edge < 4; ++edge) sums[edge] += (int64_t)other->support * other->edges[edge];
      weight += other->support;
    }
  for (edge = 0; edge < 4; ++edge) one->edges[edge] = (int32_t)(sums[edge] / weight);
  one->support = (int32_t)cascade_clamp(weight, 1, (int32_t)1 << 30);
}

/* Of this candidate and each later one in nearly its place, the worse loses. Until the first look,
 * a `label` of 1 marks a loser. */
CASCADE_FUNCTION void cascade_mark_losers(cascade_candidate* sorted, int32_t count,
                                          int32_t number) {
  cascade_candidate* one = &sorted[number];
  const int32_t middle = one->edges[0] + (one->edges[2] - one->edges[0]) / 2;
  int32_t i;
  for (i = number + 1; i < count && sorted[i].edges[0] <= middle; ++i)
    if (cascade_overlap_above(one->edges, sorted[i].edges, CASCADE_SAME_HIT))
      (sorted[i].odds > one->odds ? one : &sorted[i])->label = 1;
}

/* Each candidate that has a better one in nearly its place loses, and is absorbed. The result does
 * not depend on the order in which they come. Returns the new count. */
CASCADE_FUNCTION int32_t cascade_thin(cascade_candidate* candidates, int32_t count) {
  int32_t n_kept = 0, i;
  cascade_sort_by_place(candidates, count);
  for (i = 0; i < count; ++i) candidates[i].label = 0;
  for (i = 0; i < count; ++i) cascade_mark_losers(candidates, count, i);
  for (i = 0; i < count; ++i)
    if (!candidates[i].label) cascade_absorb(candidates, count, i);
  for (i = 0; i < count; ++i)
    if (!candidates[i].label) candidates[n_kept++] = candidates[i];
  return n_kept;
}

/* ---- After it has looked ---- */

/* By falling confidence; equal ones keep their order. Returns how many are worth keeping. */
CASCADE_FUNCTION int32_t cascade_rank(cascade_candidate* candidates, int32_t count) {
  int32_t n_kept = 0, i, at;
  for (i = 0; i < count; ++i) {
    const cascade_candidate one = candidates[i];
    if (one.confidence < CASCADE_LEAST_CONFIDENCE) continue;
    for (at = n_kept++; at && candidates[at - 1].confidence < one.confidence; --at)
      candidates[at] = candidates[at - 1];
    candidates[at] = one;
  }
  return n_kept;
}

/* The sums over a survivor of NMS and the boxes that overlap it closely. */
typedef struct {
  int64_t edges[4], weight, agreement, support;
} cascade_average;

/* A box counts by its confidence, also toward the confidence in the survivor's class. `one` is the
 * survivor itself, or a box that it suppressed at `overlap`. */
CASCADE_FUNCTION void cascade_add_if_close(cascade_average* sums, const cascade_candidate* best,
                                           const cascade_candidate* one, int32_t overlap) {
  const int32_t same = overlap > CASCADE_SAME_OBJECT ? overlap : (int32_t)CASCADE_SAME_OBJECT;
  int32_t edge;
  if (one != best && !cascade_overlap_above(best->edges, one->edges, same)) return;
  for (edge = 0; edge < 4; ++edge) sums->edges[edge] += (int64_t)one->confidence * one->edges[edge];
  if (one->label == best->label)
    sums->agreement += (int64_t)one->confidence * one->label_confidence;
  sums->weight += one->confidence;
  sums->support += one->support;
}

CASCADE_FUNCTION void cascade_take_average(const cascade_average* sums, cascade_candidate* best) {
  int32_t edge;
  for (edge = 0; edge < 4; ++edge) best->edges[edge] = (int32_t)(sums->edges[edge] / sums->weight);
  best->label_confidence = (int32_t)(sums->agreement / sums->weight);
  best->support = (int32_t)cascade_clamp(sums->support, 1, (int32_t)1 << 30);
}

/* Greedy NMS at `overlap`. Each survivor becomes the average of itself and those close to it. */
CASCADE_FUNCTION int32_t cascade_merge(cascade_candidate* candidates, int32_t count,
                                       int32_t overlap) {
  int32_t first, i;
  count = cascade_rank(candidates, count);
  for (first = 0; first < count; ++first) {
    cascade_candidate* best = &candidates[first];
    cascade_average sums = {{0, 0, 0, 0}, 0, 0, 0};
    int32_t n_left = first + 1;
    for (i = first; i < count; ++i) {
      const cascade_candidate* one = &candidates[i];
      if (i > first && !cascade_overlap_above(best->edges, one->edges, overlap)) {
        candidates[n_left++] = *one;
      } else {
        cascade_add_if_close(&sums, best, one, overlap);
      }
    }
    cascade_take_average(&sums, best);
    count = n_left;
  }
  return count;
}

#endif
