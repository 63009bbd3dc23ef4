/* The tracker's two functions that a program calls. A program that calls neither pays nothing. */
#ifndef CASCADE_COUNTING_H
#define CASCADE_COUNTING_H

#include "../../ext/core/track.h"
#include "types.h"

/* Readies a tracker for a new video. `tracks` needs room for the tracks and a frame's boxes
 * together. Afterwards set `lines` and `n_lines`, or change any other setting.
 *
 * Returns the threshold to give cascade_detect(), which is below the model's, since weak boxes
 * carry a track on. */
static inline double cascade_start_tracker(cascade_tracker* tracker,
                                           const cascade_classifier* model, int width, int height,
                                           double frame_rate, cascade_track* tracks, int capacity) {
  tracker->frame_rate = frame_rate;
  tracker->threshold = model->threshold;
  tracker->patience = 2;
  tracker->width = width;
  tracker->height = height;
  tracker->lines = NULL;
  tracker->tracks = tracks;
  tracker->capacity = capacity;
  tracker->n_lines = tracker->n_tracks = tracker->n_objects = 0;
  tracker->n_ids = tracker->started = 0;
  return model->threshold / 3;
}

static inline int cascade_is_in_range(int32_t x, int32_t y) {
  return x >= -CASCADE_TRACK_RANGE && x <= CASCADE_TRACK_RANGE && y >= -CASCADE_TRACK_RANGE &&
         y <= CASCADE_TRACK_RANGE;
}

/* Takes the next frame's boxes. Returns the number of tracks, of which the `visible` ones are to
 * be shown, or else an error, which is negative and leaves the tracker as it was. */
static inline int cascade_track_boxes(cascade_tracker* tracker, const cascade_box* boxes,
                                      int n_boxes) {
  int i;
  if (!tracker || !tracker->tracks || n_boxes < 0 || (n_boxes && !boxes) ||
      !(tracker->frame_rate > 0) || (uint32_t)tracker->n_lines > CASCADE_MOST_LINES ||
      (tracker->n_lines && !tracker->lines))
    return CASCADE_BAD_ARGUMENT;
  for (i = 0; i < tracker->n_lines; ++i) {
    const cascade_line* line = &tracker->lines[i];
    if (!cascade_is_in_range(line->x1, line->y1) || !cascade_is_in_range(line->x2, line->y2) ||
        (line->x1 == line->x2 && line->y1 == line->y2))
      return CASCADE_BAD_ARGUMENT;
  }
  if (n_boxes > tracker->capacity - tracker->n_tracks) return CASCADE_TOO_MANY_TRACKS;
  for (i = 0; i < n_boxes; ++i) {
    const cascade_box* box = &boxes[i];
    cascade_put_box(tracker, tracker->n_tracks + i, box->x, box->y, box->w, box->h, box->score,
                    box->label);
  }
  cascade_follow(tracker, n_boxes);
  return (int)tracker->n_tracks;
}

#endif
