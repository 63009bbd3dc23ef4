/* The refiner: a small network that looks at each candidate, and gives it a confidence, a class and
 * corrected edges. */
#ifndef CASCADE_REFINER_H
#define CASCADE_REFINER_H

#include "candidates.h"

enum {
  CASCADE_SAME_LOOK = 179,   /* moved boxes that overlap by more get one further look */
  CASCADE_PART_ODDS = 2048,  /* what a box on a part of an object loses: two halvings */
  CASCADE_CROWDED = 77,      /* from this overlap with a better box, a box loses odds */
  CASCADE_CROWDED_ODDS = 104 /* what it loses for each further 256th: a halving for 0.04 */
};

/* Its layers have no padding, and the last one covers all of its input. */
typedef struct {
  int32_t side, channels; /* of a patch: 1 for grey, 3 for blue, green and red */
  int32_t context;        /* the patch's extent over the box's */
  int32_t taps;           /* the most along each side of a patch's pixel */
  int32_t looks;          /* each after the first is at the box as the one before moved it */
  int32_t overlap;        /* of two boxes that overlap by more, the weaker goes */
  int32_t support;        /* how much a box's support counts toward its score */
  int32_t n_classes, n_layers;
  const cascade_layer* layers;
} cascade_refiner;

/* Does what cascade_look() does, to each candidate. */
typedef void (*cascade_looker)(void* context, cascade_candidate* candidates, int32_t count);

/* For a patch of `count` values that lie `deviation` from their mean in all. The 8 keeps the noise
 * of a flat patch small. */
CASCADE_FUNCTION int32_t cascade_gain_for(int32_t deviation, int32_t count) {
  return 24 * 256 / (deviation / count + 8);
}

CASCADE_FUNCTION uint8_t cascade_normalised(int32_t pixel, int32_t mean, int32_t gain) {
  const int32_t value = (pixel - mean) * gain + 64 * 256 + 128;
  return (uint8_t)((value < 0 ? 0 : value > 32767 ? 32767 : value) >> 8);
}

/* Takes out brightness and contrast: the mean becomes 64, and the mean deviation nearly 24. */
CASCADE_FUNCTION void cascade_normalise(uint8_t* patch, int32_t count) {
  int32_t sum = 0, deviation = 0, mean, gain, i;
  for (i = 0; i < count; ++i) sum += patch[i];
  mean = sum / count;
  for (i = 0; i < count; ++i) deviation += patch[i] < mean ? mean - patch[i] : patch[i] - mean;
  gain = cascade_gain_for(deviation, count);
  for (i = 0; i < count; ++i) patch[i] = cascade_normalised(patch[i], mean, gain);
}

/* Fills `places` with the taps of a box's patch: its columns, then its rows. Returns how many lie
 * along each side of a pixel. */
CASCADE_FUNCTION int32_t cascade_place_patch(const cascade_refiner* refiner,
                                             const cascade_picture* picture, const int32_t* edges,
                                             int32_t* places) {
  const int32_t side = refiner->side;
  const int64_t extents[2] = {(int64_t)(edges[2] - edges[0]) * refiner->context * 16,
                              (int64_t)(edges[3] - edges[1]) * refiner->context * 16};
  const int32_t taps = cascade_taps_for((extents[0] + extents[1]) / (2 * side), refiner->taps);
  const int32_t count = side * taps;
  int32_t i;
  for (i = 0; i < 2; ++i) {
    const int64_t step = extents[i] / count; /* in 65536ths of a pixel */
    cascade_place_taps((int64_t)(edges[i] + edges[i + 2]) * 2048 - step * (count - 1) / 2, step,
                       count, i ? picture->height : picture->width, places + i * count);
  }
  return taps;
}

/* Stretches a box and its context to a patch. `places` has room for the taps of both axes. */
CASCADE_FUNCTION void cascade_cut_patch(const cascade_refiner* refiner,
                                        const cascade_picture* picture, const int32_t* edges,
                                        int32_t* places, uint8_t* patch) {
  const int32_t side = refiner->side, taps = cascade_place_patch(refiner, picture, edges, places);
  cascade_sampling how = {side, refiner->channels, taps, places, places + side * taps};
  int32_t i;
  for (i = 0; i < side; ++i, how.rows += taps)
    CASCADE_SAMPLE_ROW(picture, &how, patch + i * side * how.channels);
  cascade_normalise(patch, side * side * how.channels);
}

/* A softmax in base 2. Its outputs are computed twice, which spares an array of them. */
CASCADE_FUNCTION void cascade_name(const cascade_refiner* refiner, const cascade_map* input,
                                   cascade_candidate* candidate) {
  const cascade_layer* last = &refiner->layers[refiner->n_layers - 1];
  int32_t best = -32 * CASCADE_OUTPUT_ONE, i;
  int64_t sum = 0;
  candidate->label = 0;
  for (i = 0; i < refiner->n_classes; ++i) {
    const int32_t output = cascade_output(last, CASCADE_BOX_OUTPUTS + i, input, input->values);
    if (output > best) {
      best = output;
      candidate->label = i;
    }
  }
  for (i = 0; i < refiner->n_classes; ++i)
    sum +=
        cascade_halved(best - cascade_output(last, CASCADE_BOX_OUTPUTS + i, input, input->values));
  candidate->label_confidence =
      sum ? (int32_t)((int64_t)CASCADE_CERTAIN * CASCADE_CERTAIN / sum) : (int32_t)CASCADE_CERTAIN;
}

/* Gives a candidate all that the last layer says of it. */
CASCADE_FUNCTION void cascade_judge(const cascade_refiner* refiner, const cascade_map* input,
                                    const cascade_picture* picture, cascade_candidate* candidate) {
  cascade_move(&refiner->layers[refiner->n_layers - 1], input, input->values, picture, candidate);
  cascade_name(refiner, input, candidate);
  candidate->support =
      (int32_t)((int64_t)candidate->support * candidate->confidence / CASCADE_CERTAIN) + 1;
}

CASCADE_FUNCTION int32_t cascade_side_after(const cascade_layer* layer, int32_t side) {
  return (side - layer->kernel) / layer->stride + 1;
}

/* The bytes of the patch, or of the largest result of a layer, in whole words. */
CASCADE_FUNCTION size_t cascade_largest_map(const cascade_refiner* refiner) {
  int32_t side = refiner->side, largest = side * side * refiner->channels, i;
  for (i = 0; i < refiner->n_layers; ++i) {
    side = cascade_side_after(&refiner->layers[i], side);
    if (side * side * refiner->layers[i].outputs > largest)
      largest = side * side * refiner->layers[i].outputs;
  }
  return (size_t)(largest + 3) / 4 * 4;
}

/* The size of the scratch memory that a look needs. It must be aligned for int32_t. */
CASCADE_FUNCTION size_t cascade_look_bytes(const cascade_refiner* refiner) {
  const size_t places = 2 * (size_t)(refiner->side * refiner->taps) * sizeof(int32_t);
  return places + 2 * cascade_largest_map(refiner) + 4;
}

CASCADE_FUNCTION void cascade_look(const cascade_refiner* refiner, const cascade_picture* picture,
                                   void* scratch, cascade_candidate* candidate) {
  const cascade_layer* layer = refiner->layers;
  int32_t* const places = (int32_t*)scratch;
  cascade_map map = {(uint8_t*)(places + 2 * refiner->side * refiner->taps), refiner->side,
                     refiner->channels};
  uint8_t* result = map.values + cascade_largest_map(refiner);
  cascade_cut_patch(refiner, picture, candidate->edges, places, map.values);
  for (; layer < refiner->layers + refiner->n_layers - 1; ++layer) {
    const cascade_map next = {result, cascade_side_after(layer, map.width), layer->outputs};
    CASCADE_CONVOLVE(layer, &map, next.width, next.width, result);
    result = map.values;
    map = next;
  }
  cascade_judge(refiner, &map, picture, candidate);
}

/* The overlap at which boxes are merged after the look of this number, from 1. */
CASCADE_FUNCTION int32_t cascade_overlap_after(const cascade_refiner* refiner, int32_t look) {
  return look < refiner->looks ? (int32_t)CASCADE_SAME_LOOK : refiner->overlap;
}

/* Gives a box that is left after the last look its final odds, and edges in whole pixels. */
CASCADE_FUNCTION void cascade_weigh(const cascade_refiner* refiner, cascade_candidate* one) {
  const int32_t doublings = cascade_log2(one->support) - cascade_log2(CASCADE_SHARE_ONE);
  int32_t edge;
  one->odds += doublings * refiner->support / CASCADE_SHARE_ONE;
  for (edge = 0; edge < 4; ++edge)
    one->edges[edge] = (one->edges[edge] + CASCADE_SUBPIXELS / 2) / CASCADE_SUBPIXELS;
}

/* Whether half of a box or more lies within one of its class that has at least twice its area. */
CASCADE_FUNCTION int cascade_lies_within(const cascade_candidate* one,
                                         const cascade_candidate* whole) {
  const int64_t area = cascade_area_within(one->edges);
  return one->label == whole->label && 2 * area <= cascade_area_within(whole->edges) &&
         2 * cascade_intersection(one->edges, whole->edges) >= area;
}

/* Gives one of the weighed boxes its score. A box that overlaps a better one is more often a second
 * box on that object than another object, so it loses odds by the overlap. A small box within a
 * better one is often a part, such as a tail, and loses odds too. This changes only its
 * `confidence`, so the boxes may be scored in any order. */
CASCADE_FUNCTION void cascade_score(cascade_candidate* boxes, int32_t count, int32_t number) {
  cascade_candidate* one = &boxes[number];
  int32_t overlap = CASCADE_CROWDED, is_part = 0, odds, i;
  for (i = 0; i < count; ++i) {
    if (boxes[i].odds < one->odds || (boxes[i].odds == one->odds && i >= number)) continue;
    while (cascade_overlap_above(one->edges, boxes[i].edges, overlap)) ++overlap;
    is_part |= cascade_lies_within(one, &boxes[i]);
  }
  odds = one->odds - (overlap - CASCADE_CROWDED) * CASCADE_CROWDED_ODDS;
  odds -= is_part * CASCADE_PART_ODDS;
  one->confidence =
      (int32_t)((int64_t)cascade_confidence(odds) * one->label_confidence / CASCADE_CERTAIN);
}

/* Turns candidates into boxes within the picture, by falling confidence, and returns their number.
 */
CASCADE_FUNCTION int32_t cascade_refine(const cascade_refiner* refiner,
                                        cascade_candidate* candidates, int32_t count,
                                        cascade_looker look, void* context) {
  int32_t i;
  count = cascade_thin(candidates, count);
  for (i = 1; i <= refiner->looks; ++i) {
    look(context, candidates, count);
    count = cascade_merge(candidates, count, cascade_overlap_after(refiner, i));
  }
  for (i = 0; i < count; ++i) cascade_weigh(refiner, &candidates[i]);
  for (i = 0; i < count; ++i) cascade_score(candidates, count, i);
  return cascade_rank(candidates, count);
}

#endif
