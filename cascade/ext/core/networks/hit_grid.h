/* Candidates from the stumps. A grid over places and sizes keeps the best hit of each cell, so
 * that their number follows the picture's area and content, and no part can crowd out another. */
#ifndef CASCADE_HIT_GRID_H
#define CASCADE_HIT_GRID_H

#include "candidates.h"

/* A few stages pass most windows of a busy background, so more hits in a cell say no more. */
enum { CASCADE_MOST_BANDS = 48, CASCADE_MOST_CELL_HITS = 16 };

/* A band holds the hits of half an octave of widths. Its cells are half the size of its least. */
typedef struct {
  int32_t cell_width, cell_height, columns, first_cell;
} cascade_band;

typedef struct {
  int32_t first_band, n_cells;
  cascade_band bands[CASCADE_MOST_BANDS];
} cascade_hit_grid;

CASCADE_FUNCTION int32_t cascade_band_of(int32_t width) {
  return cascade_log2(width) / (CASCADE_OUTPUT_ONE / 2);
}

/* For hits of the window's shape and at least `least_width`, in a picture of this size. */
CASCADE_FUNCTION void cascade_lay_out_grid(cascade_hit_grid* grid, int32_t width, int32_t height,
                                           int32_t window_width, int32_t window_height,
                                           int32_t least_width) {
  int32_t number;
  grid->first_band = cascade_band_of(least_width);
  grid->n_cells = 0;
  for (number = grid->first_band; number <= cascade_band_of(width); ++number) {
    cascade_band* band = &grid->bands[number];
    band->cell_width =
        (int32_t)cascade_clamp(((int32_t)(2 + number % 2) << number / 2) / 4, 4, width);
    band->cell_height =
        (int32_t)cascade_clamp((int64_t)band->cell_width * window_height / window_width, 4, height);
    band->columns = width / band->cell_width + 1;
    band->first_cell = grid->n_cells;
    grid->n_cells += band->columns * (height / band->cell_height + 1);
  }
}

CASCADE_FUNCTION void cascade_clear_grid(const cascade_hit_grid* grid, cascade_candidate* cells) {
  int32_t i;
  for (i = 0; i < grid->n_cells; ++i) cells[i].support = 0;
}

/* `box` is a hit's x, y, width and height in the picture that was scanned, which may be `border`
 * pixels larger on each side than the refiner's. `total` is the sum of all its trees. */
CASCADE_FUNCTION cascade_candidate cascade_hit_of(const int32_t* box, int32_t border,
                                                  double total) {
  cascade_candidate hit = {{0, 0, 0, 0}, 0, 0, 0, 0, 0};
  int32_t i;
  for (i = 0; i < 4; ++i)
    hit.edges[i] = (box[i % 2] - border + (i < 2 ? 0 : box[i])) * CASCADE_SUBPIXELS;
  hit.odds = (int32_t)((total < -1e6 ? -1e6 : total > 1e6 ? 1e6 : total) * CASCADE_OUTPUT_ONE);
  return hit;
}

CASCADE_FUNCTION int32_t cascade_cell_of(const cascade_hit_grid* grid, const int32_t* box) {
  const cascade_band* band = &grid->bands[cascade_band_of(box[2])];
  return band->first_cell + box[1] / band->cell_height * band->columns + box[0] / band->cell_width;
}

CASCADE_FUNCTION int cascade_is_better_hit(const cascade_candidate* a, const cascade_candidate* b) {
  return a->odds > b->odds || (a->odds == b->odds && cascade_is_before(a, b));
}

CASCADE_FUNCTION void cascade_offer_hit(const cascade_hit_grid* grid, cascade_candidate* cells,
                                        const int32_t* box, int32_t border, double total) {
  cascade_candidate* cell = &cells[cascade_cell_of(grid, box)];
  cascade_candidate hit = cascade_hit_of(box, border, total);
  hit.support = cell->support;
  if (!cell->support || cascade_is_better_hit(&hit, cell)) *cell = hit;
  if (cell->support < CASCADE_MOST_CELL_HITS * CASCADE_SHARE_ONE)
    cell->support += CASCADE_SHARE_ONE;
}

/* Moves the cells that hold a hit to the front, and returns their number. */
CASCADE_FUNCTION int32_t cascade_gather_hits(const cascade_hit_grid* grid,
                                             cascade_candidate* cells) {
  int32_t count = 0, i;
  for (i = 0; i < grid->n_cells; ++i)
    if (cells[i].support) cells[count++] = cells[i];
  return count;
}

#endif
