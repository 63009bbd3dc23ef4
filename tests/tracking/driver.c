/* Reads a video's boxes as numbers, and prints each frame's tracks and then the counts. */
#include <stdio.h>
#include <stdlib.h>

#include "face.h"

int main(void) {
  static cascade_box boxes[256];
  cascade_line lines[2] = {{320, 0, 320, 480, 0, 0}, {600, 100, 40, 300, 0, 0}};
  cascade_tracker tracker;
  int n, i, result;
  cascade_start_tracker(&tracker, &face_model, 640, 480, 12.5,
                        (cascade_track*)malloc(sizeof(cascade_track)), 1);
  tracker.lines = lines;
  tracker.n_lines = 2;
  while (scanf("%d", &n) == 1) {
    for (i = 0; i < n; ++i) {
      cascade_box* b = &boxes[i];
      if (scanf("%d %d %d %d %lf %d", &b->x, &b->y, &b->w, &b->h, &b->score, &b->label) != 6)
        return 1;
    }
    while ((result = cascade_track_boxes(&tracker, boxes, n)) == CASCADE_TOO_MANY_TRACKS) {
      const size_t bytes = (size_t)++tracker.capacity * sizeof(cascade_track);
      tracker.tracks = (cascade_track*)realloc(tracker.tracks, bytes);
    }
    printf("[");
    for (i = 0; i < result; ++i) {
      const cascade_track* t = &tracker.tracks[i];
      if (t->visible)
        printf("[%d, %d, %d, %d, %d, %.17g, %d],", t->id, t->x, t->y, t->w, t->h, t->score,
               t->label);
    }
    printf("]\n");
  }
  printf("[%d, %d, %d, %d, %d]\n", tracker.n_objects, lines[0].forward, lines[0].backward,
         lines[1].forward, lines[1].backward);
  free(tracker.tracks);
  lines[0].y2 = 0;
  return cascade_track_boxes(&tracker, boxes, 0) != CASCADE_BAD_ARGUMENT;
}
