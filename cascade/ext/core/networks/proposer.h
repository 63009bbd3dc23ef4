/* The proposer: a small network that runs over the whole picture, at each octave of sizes. Each
 * cell of its result that is confident enough gives a candidate.
 *
 * It works down a level row by row, and keeps only the rows that a kernel covers.
 */
#ifndef CASCADE_PROPOSER_H
#define CASCADE_PROPOSER_H

#include "candidates.h"

enum {
  CASCADE_LEVEL_LEAST = 20, /* a level answers for objects from this size to twice this size */
  CASCADE_LEAST_SIZE = 8,   /* of an object; a picture is enlarged for no smaller ones */
  CASCADE_ANCHOR = 28       /* the side of the square that a cell moves onto its object */
};

/* Its layers are padded with zeros, so that only their strides shrink the result. */
typedef struct {
  int32_t channels;       /* 1 for grey, 3 for blue, green and red */
  int32_t least, largest; /* the sizes of its objects: see cascade_size_of() */
  int32_t least_odds;     /* of a candidate */
  int32_t n_layers;
  const cascade_layer* layers;
} cascade_proposer;

/* A level of the pyramid, and the rows of each layer's input that are held. */
typedef struct {
  const cascade_proposer* proposer;
  const cascade_picture* picture;
  int64_t step; /* a pixel of the level, in 65536ths of the picture's */
  int32_t cell, columns, rows;
  int32_t taps;
  int32_t* tap_columns;
  cascade_map maps[CASCADE_MOST_LAYERS];
  int32_t heights[CASCADE_MOST_LAYERS], first_rows[CASCADE_MOST_LAYERS];
} cascade_level;

/* Takes a candidate. Returns 0 to stop. */
typedef int (*cascade_taker)(void* context, const cascade_candidate* candidate);

/* One number for the size of a box, which goes mostly by its longer side. */
CASCADE_FUNCTION int32_t cascade_size_of(int32_t width, int32_t height) {
  return (width + height + 2 * (width > height ? width : height)) / 4;
}

/* The step of the level of this number, or 0 if the levels before it cover all sizes. */
CASCADE_FUNCTION int64_t cascade_level_step(int32_t least, int32_t largest, int32_t number) {
  const int64_t size = (int64_t)least << number;
  return number && size >= largest ? 0 : size * 65536 / CASCADE_LEVEL_LEAST;
}

/* Where the taps of `count` pixels of a level fall, from pixel `first` on, along one axis. */
CASCADE_FUNCTION void cascade_place_level_taps(int64_t step, int32_t taps, int32_t first,
                                               int32_t count, int32_t size, int32_t* places) {
  const int64_t gap = step / taps;
  cascade_place_taps(gap / 2 + gap * taps * first, gap, count * taps, size, places);
}

/* Lays a level out in `scratch`, which is aligned for int32_t, and returns the bytes that it takes.
 * With NULL, it only counts them. */
CASCADE_FUNCTION size_t cascade_open_level(cascade_level* level, const cascade_proposer* proposer,
                                           const cascade_picture* picture, int64_t step,
                                           void* scratch) {
  int32_t width, height, channels = proposer->channels, i;
  size_t used, at;
  level->proposer = proposer;
  level->picture = picture;
  level->step = step;
  level->taps = cascade_taps_for(step, CASCADE_MOST_TAPS);
  for (level->cell = 1, i = 0; i < proposer->n_layers; ++i)
    level->cell *= proposer->layers[i].stride;
  level->columns = (int32_t)(((int64_t)picture->width * 65536 - 1) / (step * level->cell)) + 1;
  level->rows = (int32_t)(((int64_t)picture->height * 65536 - 1) / (step * level->cell)) + 1;
  width = level->columns * level->cell;
  height = level->rows * level->cell;
  used = (size_t)(width * level->taps) * sizeof(int32_t);
  if (scratch) {
    level->tap_columns = (int32_t*)scratch;
    cascade_place_level_taps(step, level->taps, 0, width, picture->width, level->tap_columns);
  }
  for (i = 0; i < proposer->n_layers; ++i) {
    const cascade_layer* layer = &proposer->layers[i];
    cascade_map* map = &level->maps[i];
    const size_t bytes = (size_t)(width + layer->kernel - 1) * (size_t)(channels * layer->kernel);
    map->values = scratch ? (uint8_t*)scratch + used : NULL;
    map->width = width + layer->kernel - 1;
    map->channels = channels;
    for (at = 0; scratch && at < bytes; ++at) map->values[at] = 0;
    level->heights[i] = height;
    level->first_rows[i] = -2 * layer->kernel;
    used += (bytes + 3) / 4 * 4;
    width /= layer->stride;
    height /= layer->stride;
    channels = layer->outputs;
  }
  return used + 4;
}

CASCADE_FUNCTION void cascade_sample_level(const cascade_level* level, int32_t y, uint8_t* out) {
  int32_t rows[CASCADE_MOST_TAPS], count, i;
  const cascade_sampling how = {level->columns * level->cell, level->proposer->channels,
                                level->taps, level->tap_columns, rows};
  cascade_place_level_taps(level->step, level->taps, y, 1, level->picture->height, rows);
  CASCADE_SAMPLE_ROW(level->picture, &how, out);
  for (count = how.width * how.channels, i = 0; i < count; ++i) out[i] >>= 1;
}

/* Makes layer `number` hold the input for row `y` of its result. Rows are asked for in order. */
CASCADE_FUNCTION void cascade_advance(cascade_level* level, int32_t number, int32_t y) {
  const cascade_layer* layer = &level->proposer->layers[number];
  const cascade_map* map = &level->maps[number];
  const int32_t padding = (layer->kernel - 1) / 2, row_bytes = map->width * map->channels;
  const int32_t first = y * layer->stride - padding, moved = first - level->first_rows[number];
  int32_t row, i;
  level->first_rows[number] = first;
  for (row = 0; row < layer->kernel; ++row) {
    uint8_t* const out = map->values + row * row_bytes;
    if (row + moved < layer->kernel) {
      const uint8_t* const held = out + moved * row_bytes;
      for (i = 0; i < row_bytes; ++i) out[i] = held[i];
    } else if (first + row < 0 || first + row >= level->heights[number]) {
      for (i = 0; i < row_bytes; ++i) out[i] = 0;
    } else if (number == 0) {
      cascade_sample_level(level, first + row, out + padding * map->channels);
    } else {
      cascade_advance(level, number - 1, first + row);
      CASCADE_CONVOLVE(layer - 1, map - 1, map->width - (layer->kernel - 1), 1,
                       out + padding * map->channels);
    }
  }
}

/* The square around a cell, whose side is `cell` pixels of a level of this step. */
CASCADE_FUNCTION cascade_candidate cascade_anchor_at(int64_t step, int32_t cell, int32_t x,
                                                     int32_t y) {
  cascade_candidate anchor = {{0, 0, 0, 0}, 0, 0, 0, 0, 0};
  int32_t i;
  for (i = 0; i < 4; ++i) {
    const int64_t halves =
        (2 * (i % 2 ? y : x) + 1) * cell + (i < 2 ? -CASCADE_ANCHOR : CASCADE_ANCHOR);
    anchor.edges[i] = (int32_t)(halves * step / (2 * 65536 / CASCADE_SUBPIXELS));
  }
  return anchor;
}

CASCADE_FUNCTION void cascade_move_anchor(const cascade_layer* last, const cascade_map* input,
                                          const uint8_t* corner, const cascade_picture* picture,
                                          cascade_candidate* anchor) {
  cascade_move(last, input, corner, picture, anchor);
  anchor->support = anchor->confidence / (CASCADE_CERTAIN / CASCADE_SHARE_ONE) + 1;
}

/* Hands over the candidates of a freshly opened level's rows of cells from `first` up to `end`.
 * Returns 0 if `take` did. */
CASCADE_FUNCTION int cascade_propose(cascade_level* level, int32_t first, int32_t end,
                                     cascade_taker take, void* context) {
  const int32_t number = level->proposer->n_layers - 1;
  const cascade_layer* last = &level->proposer->layers[number];
  const cascade_map* map = &level->maps[number];
  int32_t x, y;
  for (y = first; y < end; ++y) {
    cascade_advance(level, number, y);
    for (x = 0; x < level->columns; ++x) {
      const uint8_t* corner = map->values + x * last->stride * map->channels;
      cascade_candidate candidate;
      if (cascade_output(last, 0, map, corner) < level->proposer->least_odds) continue;
      candidate = cascade_anchor_at(level->step, level->cell, x, y);
      cascade_move_anchor(last, map, corner, level->picture, &candidate);
      if (candidate.confidence && !take(context, &candidate)) return 0;
    }
  }
  return 1;
}

#endif
