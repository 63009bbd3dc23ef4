/* driver.c for a microcontroller. It reads and writes doubles: each visible track with the number
 * of its frame, and then the counts. */
#include "face.h"
/* This needs the header's types. */
#include "bare_metal.h"

int main(void) {
  static cascade_box boxes[256];
  static cascade_track tracks[512];
  cascade_line lines[2] = {{320, 0, 320, 480, 0, 0}, {600, 100, 40, 300, 0, 0}};
  cascade_tracker tracker;
  double n, row[6];
  int frame, i, n_tracks;
  open_files();
  cascade_start_tracker(&tracker, &face_model, 640, 480, 12.5, tracks, 512);
  tracker.lines = lines;
  tracker.n_lines = 2;
  for (frame = 0; take(&n, sizeof n); ++frame) {
    for (i = 0; i < n && take(row, sizeof row); ++i)
      boxes[i] = (cascade_box){row[0], row[1], row[2], row[3], row[4], row[5]};
    if ((n_tracks = cascade_track_boxes(&tracker, boxes, i)) < 0) return 1;
    for (const cascade_track* t = tracks; t < tracks + n_tracks; ++t)
      if (t->visible)
        give((double[]){frame, t->id, t->x, t->y, t->w, t->h, t->score, t->label}, 64);
  }
  give((double[]){tracker.n_objects, lines[0].forward, lines[0].backward, lines[1].forward,
                  lines[1].backward},
       40);
  return 0;
}
