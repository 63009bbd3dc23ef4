/* The tracker as tracker.mjs calls it, which keeps the tracks between frames. */
#include "../../ext/core/track.h"

#define EXPORT(name) __attribute__((export_name(name)))

EXPORT("trackBytes") int track_bytes(void) { return sizeof(cascade_track); }

/* Each of `boxes` is x, y, w, h, score and label. Returns the number of tracks. */
EXPORT("follow")
int follow(cascade_track* tracks, int n_tracks, const double (*boxes)[6], int n_boxes,
           cascade_line* lines, int n_lines, double frame_rate, double threshold, double patience,
           int width, int height, int n_ids, int started) {
  cascade_tracker tracker = {frame_rate, threshold, patience,           width,    height, lines,
                             n_lines,    tracks,    n_tracks + n_boxes, n_tracks, 0,      n_ids,
                             started};
  for (int i = 0; i < n_boxes; ++i) {
    const double* box = boxes[i];
    cascade_put_box(&tracker, n_tracks + i, box[0], box[1], box[2], box[3], box[4], box[5]);
  }
  cascade_follow(&tracker, n_boxes);
  return tracker.n_tracks;
}
