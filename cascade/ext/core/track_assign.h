/* Pairs the tracks with a frame's boxes. */
#ifndef CASCADE_TRACK_ASSIGN_H
#define CASCADE_TRACK_ASSIGN_H

#include "track_types.h"

/* In 256ths of a bit, as cascade_surprise() gives them. */
#define CASCADE_MOST_SURPRISE 2800             /* beyond it, a box is taken for another object */
#define CASCADE_WEAK_SURPRISE 600              /* what a weak box adds */
#define CASCADE_CLASS_SURPRISE 800             /* what a box of another class adds */
#define CASCADE_NEW_SURPRISE 400               /* what a track that is not yet confirmed adds */
#define CASCADE_WEAK_SHARE CASCADE_PERCENT(50) /* of the rest, what a weak box is worth */

/* What it is worth to give this box to this track. Nothing, if it is 0 or less. */
static inline int32_t cascade_worth(const cascade_track* track, const cascade_track* box) {
  int32_t worth;
  int i;
  for (i = 0; i < 2; ++i) { /* Most pairs are far apart. 1 + 4 variances exceeds 4 deviations. */
    const cascade_axis* axis = &track->axes[i];
    if ((int64_t)cascade_distance(axis->centre, box->axes[i].centre) * CASCADE_UNIT >
        axis->side * (CASCADE_UNIT + 4 * (int64_t)axis->variance))
      return 0;
  }
  worth = CASCADE_MOST_SURPRISE - cascade_surprise(track->axes, box->axes);
  if (track->label != box->label) worth -= CASCADE_CLASS_SURPRISE;
  if (!track->confirmed) worth -= CASCADE_NEW_SURPRISE;
  return box->strong ? worth
                     : (int32_t)cascade_times(worth - CASCADE_WEAK_SURPRISE, CASCADE_WEAK_SHARE);
}

/* Gives track `first` a box or none, by the cheapest chain of exchanges among the earlier tracks.
 * This is Dijkstra's search. A box's `path` is the cost of the chain to it, which comes `from` a
 * track. The prices keep every further link from being negative. */
static inline void cascade_assign_track(cascade_track* all, int32_t first, int32_t n_tracks,
                                        int32_t end) {
  int32_t track = first, box, nearest, cost = 0, loser = first, cost_of_losing = 0;
  for (box = n_tracks; box < end; ++box) {
    all[box].path = INT32_MAX;
    all[box].reached = 0;
  }
  do {
    if (cost - all[track].price < cost_of_losing) {
      cost_of_losing = cost - all[track].price;
      loser = track;
    }
    for (nearest = -1, box = n_tracks; box < end; ++box) {
      const int32_t worth = all[box].reached ? 0 : cascade_worth(&all[track], &all[box]);
      const int32_t path = cost - worth - all[track].price - all[box].price;
      if (worth > 0 && path < all[box].path) {
        all[box].path = path;
        all[box].from = track;
      }
      if (!all[box].reached && all[box].path < (nearest < 0 ? cost_of_losing : all[nearest].path))
        nearest = box;
    }
    cost = nearest < 0 ? cost_of_losing : all[nearest].path;
    if (nearest >= 0) all[nearest].reached = 1;
  } while (nearest >= 0 && (track = all[nearest].partner) >= 0);

  all[first].price += cost;
  for (box = n_tracks; box < end; ++box) {
    if (!all[box].reached || all[box].partner < 0) continue;
    all[all[box].partner].price += cost - all[box].path;
    all[box].price -= cost - all[box].path;
  }
  if (nearest < 0) { /* the chain ends with a track that gives up its box */
    nearest = all[loser].partner;
    all[loser].partner = -1;
  }
  while (nearest >= 0) {
    box = nearest;
    track = all[box].partner = all[box].from;
    nearest = all[track].partner;
    all[track].partner = box;
  }
}

/* The Hungarian method: sets each `partner`, or -1, so that the pairs' total worth is the highest.
 * The boxes follow the tracks in `all`, up to `end`. */
static inline void cascade_assign(cascade_track* all, int32_t n_tracks, int32_t end) {
  int32_t i;
  for (i = 0; i < end; ++i) {
    all[i].partner = -1;
    all[i].price = 0;
  }
  for (i = 0; i < n_tracks; ++i) cascade_assign_track(all, i, n_tracks, end);
}

#endif
