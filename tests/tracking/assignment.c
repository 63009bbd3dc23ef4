/* Compares cascade_assign() with a search of all pairings, on crowded random boxes. */
#include <stdlib.h>

#include "track.h"

static cascade_track all[14];

static int best(int track, int n_tracks, int end, unsigned taken) {
  int box, most = track == n_tracks ? 0 : best(track + 1, n_tracks, end, taken);
  for (box = n_tracks; track < n_tracks && box < end; ++box) {
    const int worth = taken >> box & 1 ? 0 : cascade_worth(&all[track], &all[box]);
    const int total = worth > 0 ? worth + best(track + 1, n_tracks, end, taken | 1u << box) : 0;
    if (total > most) most = total;
  }
  return most;
}

int main(void) {
  static cascade_tracker tracker;
  int round, i;
  tracker.tracks = all;
  tracker.threshold = 1;
  for (round = 0; round < 3000; ++round) {
    const int n_tracks = rand() % 7, end = n_tracks + rand() % 7;
    int total = 0;
    for (i = 0; i < end; ++i)
      cascade_put_box(&tracker, i, rand() % 60, rand() % 30, 40 + rand() % 20, 50, rand() % 4, 0);
    cascade_assign(all, n_tracks, end);
    for (i = 0; i < end; ++i) {
      if (all[i].partner < 0) continue;
      if (all[all[i].partner].partner != i) return 1;
      if (i < n_tracks) total += cascade_worth(&all[i], &all[all[i].partner]);
    }
    if (total != best(0, n_tracks, end, 0)) return 2;
  }
  return 0;
}
