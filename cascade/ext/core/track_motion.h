/* Where a tracked object is along one axis, and how fast it moves: a Kalman filter in integers.
 * track.h has the tracker that uses it, and says how the constants were chosen. */
#ifndef CASCADE_TRACK_MOTION_H
#define CASCADE_TRACK_MOTION_H

#include <stdint.h>

#define CASCADE_UNIT INT32_C(65536) /* 1, as a second, a share or a variance */
#define CASCADE_PERCENT(n) (CASCADE_UNIT * (n) / 100)
#define CASCADE_TRACK_PIXEL 64                 /* 1, as a position or a side */
#define CASCADE_TRACK_RANGE (INT32_C(1) << 18) /* the largest coordinate or side, in pixels */

/* Distances are measured in the object's sides, so that these hold for objects of any size. */
#define CASCADE_BOX_VARIANCE (CASCADE_UNIT / 100) /* of a detection's centre */
#define CASCADE_FIRST_SPEED_VARIANCE CASCADE_PERCENT(400)
#define CASCADE_FIRST_STEP_VARIANCE CASCADE_PERCENT(8) /* of the way that it goes in a frame */
#define CASCADE_AGILITY CASCADE_PERCENT(15)    /* what a second adds to the variance of the speed */
#define CASCADE_DRIFT_GAIN CASCADE_PERCENT(60) /* see cascade_correct_axis() */
#define CASCADE_DRIFT_WEIGHT CASCADE_PERCENT(15)
#define CASCADE_SIDE_GAIN CASCADE_PERCENT(33)    /* how far a side moves toward a detection's */
#define CASCADE_SIDE_VARIANCE CASCADE_PERCENT(3) /* of a detection's side */
#define CASCADE_TAIL 6                           /* the degrees of freedom in cascade_surprise() */

typedef struct {
  int32_t centre, side, speed;                  /* the speed is for a second */
  int32_t variance, covariance, speed_variance; /* of the centre, of both, and of the speed */
  int32_t drift; /* the mean of the recent errors, with their signs */
} cascade_axis;

static inline int32_t cascade_within(int64_t value, int32_t least, int32_t most) {
  return (int32_t)(value < least ? least : value > most ? most : value);
}

static inline int32_t cascade_distance(int32_t a, int32_t b) { return a < b ? b - a : a - b; }

static inline int64_t cascade_times(int64_t value, int64_t share) {
  return value * share / CASCADE_UNIT;
}

/* As a share. The limit keeps its square, and products with it, within 64 bits. */
static inline int32_t cascade_over(int64_t value, int64_t whole) {
  return cascade_within(value * CASCADE_UNIT / whole, -(INT32_C(1) << 30), INT32_C(1) << 30);
}

static inline int32_t cascade_bounded(int64_t value) {
  return cascade_within(value, -(INT32_C(1) << 28), INT32_C(1) << 28);
}

/* An object is as quick along its short side as along its long one, which in sides is quicker. */
static inline int64_t cascade_along(const cascade_axis* axis, const cascade_axis* other,
                                    int32_t variance) {
  return cascade_times(variance, cascade_within(cascade_over(other->side, axis->side),
                                                CASCADE_UNIT / 8, CASCADE_UNIT * 8));
}

/* The speed of a new object is unknown. `step` is the time from one frame to the next. */
static inline void cascade_start_axis(cascade_axis* axis, const cascade_axis* other, int32_t step) {
  const int64_t way = cascade_along(axis, other, CASCADE_FIRST_STEP_VARIANCE);
  const int64_t longer = way > CASCADE_FIRST_STEP_VARIANCE ? way : CASCADE_FIRST_STEP_VARIANCE;
  axis->speed = axis->covariance = axis->drift = 0;
  axis->variance = CASCADE_BOX_VARIANCE;
  axis->speed_variance = cascade_bounded(cascade_along(axis, other, CASCADE_FIRST_SPEED_VARIANCE) +
                                         cascade_over(cascade_over(longer, step), step));
}

static inline void cascade_predict_axis(cascade_axis* axis, const cascade_axis* other,
                                        int32_t step) {
  const int64_t added = cascade_times(cascade_along(axis, other, CASCADE_AGILITY), step);
  const int64_t spread = cascade_times(axis->speed_variance + added / 2, step);
  axis->centre = cascade_bounded(axis->centre + cascade_times(axis->speed, step));
  axis->variance =
      cascade_bounded(axis->variance + cascade_times(2 * axis->covariance + spread, step));
  axis->covariance = cascade_bounded(axis->covariance + spread);
  axis->speed_variance = cascade_bounded(axis->speed_variance + added);
}

/* Errors that keep their sign mean that the object has changed its speed, whereas a detector's
 * noise cancels out. So the filter trusts itself less by the square of their mean. */
static inline void cascade_correct_axis(cascade_axis* axis, const cascade_axis* found,
                                        int32_t elapsed) {
  const int32_t error = found->centre - axis->centre;
  const int32_t total = axis->variance + CASCADE_BOX_VARIANCE;
  const int32_t gain = cascade_over(axis->variance, total);
  const int32_t speed_gain = cascade_over(axis->covariance, total);
  const int32_t sides =
      cascade_within(cascade_over(error, axis->side), -CASCADE_UNIT, CASCADE_UNIT);
  int64_t doubt;
  axis->drift += (int32_t)cascade_times(sides - axis->drift, CASCADE_DRIFT_GAIN);
  doubt = cascade_times(cascade_times(axis->drift, axis->drift), CASCADE_DRIFT_WEIGHT);
  axis->centre += (int32_t)cascade_times(error, gain);
  axis->speed = cascade_bounded(axis->speed + cascade_times(error, speed_gain));
  axis->side += (int32_t)cascade_times(found->side - axis->side, CASCADE_SIDE_GAIN);
  axis->speed_variance = cascade_within(
      axis->speed_variance - cascade_times(axis->covariance, speed_gain), 0, INT32_C(1) << 28);
  axis->speed_variance = cascade_bounded((int64_t)axis->speed_variance +
                                         cascade_over(cascade_over(doubt, elapsed), elapsed));
  axis->covariance = (int32_t)cascade_times(CASCADE_BOX_VARIANCE, speed_gain);
  axis->variance = (int32_t)(cascade_times(CASCADE_BOX_VARIANCE, gain) + doubt);
}

/* 256 times the base 2 logarithm of a share of 1 or more, straight between the powers of two. */
static inline int32_t cascade_bits(int64_t share) {
  int32_t bits = 0;
  for (; share >= 2 * CASCADE_UNIT; share /= 2) bits += 256;
  return bits + (int32_t)((share - CASCADE_UNIT) / 256);
}

/* How surprising it is to find a box where these two axes expect one, in 256ths of a bit. Errors
 * follow Student's distribution, as detectors' do. A vague expectation explains any box less. */
static inline int32_t cascade_surprise(const cascade_axis* expected, const cascade_axis* found) {
  int64_t squares = 0;
  int32_t vagueness = 0;
  int i;
  for (i = 0; i < 2; ++i) {
    const int32_t side = (expected[i].side + found[i].side) / 2;
    const int32_t variance = expected[i].variance + CASCADE_BOX_VARIANCE;
    const int64_t shift = cascade_over(found[i].centre - expected[i].centre, side);
    const int64_t growth = cascade_over(found[i].side - expected[i].side, side);
    squares += shift * shift / variance + growth * growth / CASCADE_SIDE_VARIANCE;
    vagueness += cascade_bits(cascade_over(variance, CASCADE_BOX_VARIANCE));
  }
  return (vagueness + (CASCADE_TAIL + 3) * cascade_bits(CASCADE_UNIT + squares / CASCADE_TAIL)) / 2;
}

#endif
