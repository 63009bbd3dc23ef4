/* The tracker: follows objects from frame to frame, gives each an id, and counts them.
 *
 * This is freestanding C99 that also compiles as C++. It allocates nothing and computes in
 * integers, so every machine gives the same ids. Its constants were chosen on the footage of
 * benchmarks/simulated_tracks.py.
 *
 *   1. Put each of a frame's boxes after the tracks, with cascade_put_box().
 *   2. Call cascade_follow().
 */
#ifndef CASCADE_TRACK_H
#define CASCADE_TRACK_H

#include "track_assign.h"
#include "track_lines.h"
#include "track_steady.h"

/* Times, in hundredths of a second. */
#define CASCADE_CONFIRMING CASCADE_PERCENT(10) /* of strong boxes after the first, for an id */
#define CASCADE_TRIAL_GAP CASCADE_PERCENT(10)  /* a longer miss ends a track that has none */
#define CASCADE_BRIDGED CASCADE_PERCENT(40)    /* a missed object is shown for at most so long */
#define CASCADE_LABEL_LEAD CASCADE_PERCENT(30) /* another class takes over after so long */

#define CASCADE_COVERED CASCADE_PERCENT(60) /* the share of a box that lies within another */
#define CASCADE_COVERED_DELAY 5      /* a covered track takes so many times as long to confirm */
#define CASCADE_RETURN_SURPRISE 3600 /* the most at which a new track is taken for a lost one */
#define CASCADE_COASTING CASCADE_PERCENT(30) /* of its speed, lost in a second out of sight */

/* `place` is from `n_tracks` on, and below `capacity`. */
static inline void cascade_put_box(cascade_tracker* tracker, int32_t place, int32_t x, int32_t y,
                                   int32_t w, int32_t h, double score, int32_t label) {
  cascade_track* box = &tracker->tracks[place];
  unsigned i;
  for (i = 0; i < sizeof *box; ++i) ((unsigned char*)box)[i] = 0;
  box->x = cascade_within(x, -CASCADE_TRACK_RANGE, CASCADE_TRACK_RANGE);
  box->y = cascade_within(y, -CASCADE_TRACK_RANGE, CASCADE_TRACK_RANGE);
  box->w = cascade_within(w, 1, CASCADE_TRACK_RANGE);
  box->h = cascade_within(h, 1, CASCADE_TRACK_RANGE);
  for (i = 0; i < 2; ++i) {
    cascade_axis* axis = &box->axes[i];
    axis->side = (i ? box->h : box->w) * CASCADE_TRACK_PIXEL;
    axis->centre = box->last[i] = (i ? box->y : box->x) * CASCADE_TRACK_PIXEL + axis->side / 2;
  }
  box->score = score;
  box->strong = score >= tracker->threshold;
  box->label = box->usual_label = label;
  box->standing = 1;
  cascade_rest_here(box);
}

/* Boyer and Moore's majority vote. A limit on the lead lets it forget. */
static inline void cascade_vote_label(int32_t* label, int32_t* lead, int32_t vote, int32_t weight,
                                      int32_t most_lead) {
  *lead += vote == *label ? weight : -weight;
  if (*lead < 0) *label = vote;
  *lead = cascade_within(cascade_distance(*lead, 0), 0, most_lead);
}

/* Whether it lies mostly within a confirmed object of its class that is in sight, or around one. */
static inline int cascade_is_covered(const cascade_tracker* tracker, const cascade_track* track) {
  int32_t k, i;
  for (k = 0; k < tracker->n_tracks; ++k) {
    const cascade_track* other = &tracker->tracks[k];
    int64_t share = other->confirmed && other->partner >= 0 && other->label == track->label;
    for (share *= CASCADE_UNIT, i = 0; i < 2 && share; ++i) {
      const cascade_axis *a = &track->axes[i], *b = &other->axes[i];
      const int32_t shorter = a->side < b->side ? a->side : b->side;
      const int32_t common = (a->side + b->side) / 2 - cascade_distance(a->centre, b->centre);
      share = common > 0 ? share * cascade_within(common, 0, shorter) / shorter : 0;
    }
    if (share >= CASCADE_COVERED) return 1;
  }
  return 0;
}

static inline void cascade_see(cascade_track* track, const cascade_track* box, int32_t step) {
  const int32_t weight = box->strong ? step : step / 4;
  const int32_t recent = CASCADE_LABEL_LEAD > step ? CASCADE_LABEL_LEAD : step;
  int i;
  for (i = 0; i < 2; ++i) cascade_correct_axis(&track->axes[i], &box->axes[i], track->unseen);
  cascade_steady(track, box->axes, step);
  cascade_vote_label(&track->label, &track->label_lead, box->label, weight, recent);
  cascade_vote_label(&track->usual_label, &track->usual_lead, box->label, weight, INT32_C(1) << 30);
  track->score = box->score;
  track->strong = box->strong;
  track->unseen = 0;
  if (box->strong) track->doubted = 0;
}

static inline void cascade_miss(cascade_track* track, int32_t step) {
  const int32_t lost = cascade_within(cascade_times(CASCADE_COASTING, step), 0, CASCADE_UNIT);
  const int stands = track->standing && !track->strayed && track->still > CASCADE_RESTING_TIME;
  int i;
  for (i = 0; i < 2; ++i)
    track->axes[i].speed -=
        (int32_t)cascade_times(track->axes[i].speed, stands ? CASCADE_UNIT : lost);
  if (!stands) cascade_show_filter(track);
}

static inline void cascade_give_id(cascade_tracker* tracker, cascade_track* track) {
  track->id = ++tracker->n_ids;
  ++tracker->n_objects;
}

/* A track that has proved itself is a new object, unless one that was lost nearby has returned.
 * Then it takes that one's place, and is left without evidence, to be dropped. */
static inline void cascade_confirm(cascade_tracker* tracker, cascade_track* track) {
  cascade_track* lost = 0;
  int32_t k, least = CASCADE_RETURN_SURPRISE;
  for (k = 0; k < tracker->n_tracks; ++k) {
    cascade_track* other = &tracker->tracks[k];
    int32_t surprise;
    if (!other->confirmed || other->unseen < track->age) continue;
    surprise = cascade_surprise(other->axes, track->axes);
    if (other->label != track->label) surprise += CASCADE_CLASS_SURPRISE;
    if (surprise < least) {
      least = surprise;
      lost = other;
    }
  }
  if (!lost) {
    track->confirmed = 1;
    if (!track->id) cascade_give_id(tracker, track);
    return;
  }
  for (k = 0; k < 2; ++k) lost->axes[k] = track->axes[k];
  lost->score = track->score;
  lost->unseen = lost->doubted = lost->standing = 0;
  cascade_show_filter(lost);
  track->evidence = -1;
}

static inline int cascade_has_left(const cascade_tracker* tracker, const cascade_track* track) {
  const int32_t x = track->axes[0].centre / CASCADE_TRACK_PIXEL;
  const int32_t y = track->axes[1].centre / CASCADE_TRACK_PIXEL;
  return tracker->width > 0 && (x < 0 || y < 0 || x > tracker->width || y > tracker->height);
}

/* Whether a track goes on to the next frame. It also decides whether it is shown in this one. */
static inline int cascade_lives_on(const cascade_tracker* tracker, cascade_track* track,
                                   int32_t step, int32_t patience) {
  const int32_t unseen = track->unseen;
  const int bridged = unseen <= CASCADE_BRIDGED && 2 * unseen <= track->age;
  track->visible = track->id && bridged && track->doubted <= patience;
  if (!track->confirmed)
    return track->evidence >= 0 && unseen <= CASCADE_TRIAL_GAP + step &&
           track->doubted <= CASCADE_UNIT + step;
  return !unseen || (unseen <= patience && !cascade_has_left(tracker, track));
}

static inline int32_t cascade_time(double seconds, int32_t least, int32_t most) {
  const double time = seconds * CASCADE_UNIT;
  return time >= most ? most : time >= least ? (int32_t)time : least;
}

/* Takes the `n_boxes` that were put after the tracks. The oldest track stays first. */
static inline void cascade_follow(cascade_tracker* tracker, int32_t n_boxes) {
  const int32_t step = cascade_time(1 / tracker->frame_rate, CASCADE_UNIT / 1024, CASCADE_UNIT);
  const int32_t patience = cascade_time(tracker->patience, 0, INT32_C(1) << 27);
  const int32_t n_tracks = tracker->n_tracks, end = n_tracks + n_boxes;
  cascade_track *const all = tracker->tracks, *track;
  int32_t k, i, n_kept = 0;
  for (k = 0; k < n_tracks; ++k) {
    track = &all[k];
    for (i = 0; i < 2; ++i) cascade_predict_axis(&track->axes[i], &track->axes[1 - i], step);
    track->age = cascade_bounded(track->age + step);
    track->unseen = cascade_bounded(track->unseen + step);
    track->doubted = cascade_bounded(track->doubted + step);
    track->forward = track->backward = 0;
  }
  cascade_assign(all, n_tracks, end);
  for (k = 0; k < n_tracks; ++k) {
    if (all[k].partner < 0) {
      cascade_miss(&all[k], step);
    } else {
      cascade_see(&all[k], &all[all[k].partner], step);
    }
  }
  for (k = 0; k < n_tracks; ++k) {
    track = &all[k];
    if (track->confirmed || track->unseen || !track->strong) continue;
    /* A second box on a known object must last longer, to be taken for an object of its own. */
    track->evidence += cascade_is_covered(tracker, track) ? step / CASCADE_COVERED_DELAY : step;
    if (track->evidence >= CASCADE_CONFIRMING - step / 2 && track->evidence >= step)
      cascade_confirm(tracker, track);
  }
  for (k = 0; k < end; ++k) {
    track = &all[k];
    if (k >= n_tracks) {
      if (track->partner >= 0 || !track->strong) continue;
      for (i = 0; i < 2; ++i) cascade_start_axis(&track->axes[i], &track->axes[1 - i], step);
      track->label_lead = track->usual_lead = step;
      /* Without this, nothing would be shown in the first frames. */
      if (!tracker->started) cascade_give_id(tracker, track);
    }
    if (!cascade_lives_on(tracker, track, step, patience)) {
      if (track->id && !track->confirmed) --tracker->n_objects; /* a false box of the first frame */
      continue;
    }
    if (!track->unseen) cascade_cross_lines(tracker, track);
    if (n_kept != k) all[n_kept] = *track;
    ++n_kept;
  }
  tracker->n_tracks = n_kept;
  tracker->started = 1;
}

#endif
