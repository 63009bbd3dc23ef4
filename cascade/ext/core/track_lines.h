/* Counts the tracks that cross lines. */
#ifndef CASCADE_TRACK_LINES_H
#define CASCADE_TRACK_LINES_H

#include "track_types.h"

/* Positive if `point` lies to the right of the way from `start` along (dx, dy), with y down. */
static inline int64_t cascade_rightness(const int32_t* start, int64_t dx, int64_t dy,
                                        const int32_t* point) {
  return dx * (point[1] - start[1]) - dy * (point[0] - start[0]);
}

/* A track is on a line's `left` or `right` once the centre of its steady box is clear of the line
 * by a quarter of that box, so one that dithers on the line changes nothing. A change of sides is a
 * crossing if the centre last passed `through` the line, and not around one of its ends. A track
 * that is not yet confirmed keeps its first side, so that its crossing is counted with it. */
static inline void cascade_cross_lines(cascade_tracker* tracker, cascade_track* track) {
  const int32_t now[2] = {(2 * track->x + track->w) * (CASCADE_TRACK_PIXEL / 2),
                          (2 * track->y + track->h) * (CASCADE_TRACK_PIXEL / 2)};
  const int32_t way[2] = {now[0] - track->last[0], now[1] - track->last[1]};
  int i;
  for (i = 0; i < tracker->n_lines; ++i) {
    cascade_line* line = &tracker->lines[i];
    const uint32_t bit = (uint32_t)1 << i;
    const int32_t start[2] = {line->x1 * CASCADE_TRACK_PIXEL, line->y1 * CASCADE_TRACK_PIXEL};
    const int32_t end[2] = {line->x2 * CASCADE_TRACK_PIXEL, line->y2 * CASCADE_TRACK_PIXEL};
    const int32_t dx = end[0] - start[0], dy = end[1] - start[1];
    const int64_t offset = cascade_rightness(start, dx, dy, now);
    const int64_t across_x = (int64_t)cascade_distance(dy, 0) * track->axes[0].side;
    const int64_t across_y = (int64_t)cascade_distance(dx, 0) * track->axes[1].side;
    const int64_t slack = (across_x > across_y ? across_x : across_y) / 4;
    const int is_right = offset > 0;
    uint32_t* side = is_right ? &track->right : &track->left;
    uint32_t* other = is_right ? &track->left : &track->right;
    if (is_right != (cascade_rightness(start, dx, dy, track->last) > 0)) {
      const int between = (cascade_rightness(now, way[0], way[1], start) > 0) !=
                          (cascade_rightness(now, way[0], way[1], end) > 0);
      track->through = between ? track->through | bit : track->through & ~bit;
    }
    if ((is_right ? offset : -offset) < slack || ((*other & bit) && !track->confirmed)) continue;
    if (*other & track->through & bit) {
      *(is_right ? &track->forward : &track->backward) |= bit;
      ++*(is_right ? &line->forward : &line->backward);
    }
    *side |= bit;
    *other &= ~bit;
  }
  track->last[0] = now[0];
  track->last[1] = now[1];
}

#endif
