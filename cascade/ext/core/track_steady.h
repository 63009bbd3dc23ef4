/* The box that is shown for a track. A detector's box hops among positions and sizes even when
 * nothing moves, so a standing object's box only creeps toward the mean of its detections. */
#ifndef CASCADE_TRACK_STEADY_H
#define CASCADE_TRACK_STEADY_H

#include "track_types.h"

/* Shares of the box's sides. Neighbouring scales differ by 10%, and hops of two are common.
 * A narrow window hops sideways by up to a quarter of its width. */
#define CASCADE_CENTRE_SLACK CASCADE_PERCENT(26)
#define CASCADE_SIDE_SLACK CASCADE_PERCENT(30)
#define CASCADE_DEAD_BAND CASCADE_PERCENT(3) /* a standing box ignores a mean that is nearer */
#define CASCADE_RESTING_SHIFT CASCADE_PERCENT(10)
#define CASCADE_RESTING_TIME CASCADE_PERCENT(40) /* within that shift, after which it stands */
#define CASCADE_MEAN_TIME CASCADE_PERCENT(66)    /* over which detections are averaged */

static inline int32_t cascade_whole_pixels(int32_t position) {
  const int32_t half = CASCADE_TRACK_PIXEL / 2;
  return (position + (position < 0 ? -half : half)) / CASCADE_TRACK_PIXEL;
}

/* Moves one axis of the box to a centre and a side: at once, or else by a pixel or so. */
static inline void cascade_move_box(cascade_track* track, int axis, int32_t centre, int32_t side,
                                    int creeping) {
  int32_t* start = axis ? &track->y : &track->x;
  int32_t* length = axis ? &track->h : &track->w;
  const int32_t band = (int32_t)cascade_times(side, CASCADE_DEAD_BAND), most = 1 + *length / 256;
  int32_t edges[2] = {*start, *start + *length};
  int i;
  for (i = 0; i < 2; ++i) {
    const int32_t goal = centre + (i ? side : -side) / 2;
    const int32_t gap = cascade_distance(goal, edges[i] * CASCADE_TRACK_PIXEL);
    if (!creeping) {
      edges[i] = cascade_whole_pixels(goal);
    } else if (gap > band && gap > CASCADE_TRACK_PIXEL) {
      edges[i] += cascade_within(cascade_whole_pixels(goal) - edges[i], -most, most);
    }
  }
  *start = edges[0];
  *length = edges[1] > edges[0] ? edges[1] - edges[0] : 1;
}

static inline void cascade_show_filter(cascade_track* track) {
  int i;
  for (i = 0; i < 2; ++i) cascade_move_box(track, i, track->axes[i].centre, track->axes[i].side, 0);
}

static inline void cascade_rest_here(cascade_track* track) {
  int i;
  for (i = 0; i < 2; ++i) {
    track->rest[i][0] = track->axes[i].centre;
    track->rest[i][1] = track->axes[i].side;
  }
  track->still = 0;
}

static inline int cascade_is_away(const cascade_track* track, const cascade_axis* axes,
                                  int32_t centre_slack, int32_t side_slack) {
  const int32_t mean_side = (track->rest[0][1] + track->rest[1][1]) / 2;
  int i, away = 0;
  for (i = 0; i < 2; ++i) {
    const int32_t side = track->rest[i][1];
    away |= cascade_distance(axes[i].centre, track->rest[i][0]) >
            cascade_times(side < mean_side ? side : mean_side, centre_slack);
    away |= cascade_distance(axes[i].side, side) > cascade_times(side, side_slack);
  }
  return away;
}

/* Sets the box after a detection. A track is `standing` until its detections leave the place of
 * `rest`; if it has been `still` for long, it takes two, as one may have `strayed`. Then the box
 * is the filter's, until that has stayed in one place for a while. */
static inline void cascade_steady(cascade_track* track, const cascade_axis* found, int32_t step) {
  const int strayed_before = track->strayed;
  int i;
  track->still = cascade_bounded((int64_t)track->still + step);
  track->strayed =
      track->standing && cascade_is_away(track, found, CASCADE_CENTRE_SLACK, CASCADE_SIDE_SLACK);
  if (track->strayed && (strayed_before || track->still < CASCADE_UNIT + step)) track->standing = 0;
  if (!track->standing) {
    cascade_show_filter(track);
    if (track->strayed ||
        cascade_is_away(track, track->axes, CASCADE_RESTING_SHIFT, CASCADE_RESTING_SHIFT))
      cascade_rest_here(track);
    track->standing = track->still >= CASCADE_RESTING_TIME + step;
  } else if (!track->strayed) {
    const int32_t time = track->still < CASCADE_MEAN_TIME ? track->still : CASCADE_MEAN_TIME;
    const int32_t gain = cascade_over(step, time + step);
    for (i = 0; i < 2; ++i) {
      int32_t* rest = track->rest[i];
      rest[0] += (int32_t)cascade_times(found[i].centre - rest[0], gain);
      rest[1] += (int32_t)cascade_times(found[i].side - rest[1], gain);
      cascade_move_box(track, i, rest[0], rest[1], 1);
    }
  }
}

#endif
