/* What a program sees of the tracker, and what the tracker keeps from frame to frame. */
#ifndef CASCADE_TRACK_TYPES_H
#define CASCADE_TRACK_TYPES_H

#include "track_motion.h"

enum { CASCADE_MOST_LINES = 32 }; /* a track has a bit for each */

/* Forward is from the left to the right, for someone who walks from the first point to the second
 * in the picture. Coordinates go up to CASCADE_TRACK_RANGE. */
typedef struct {
  int32_t x1, y1, x2, y2;
  int32_t forward, backward; /* the crossings so far */
} cascade_line;

/* Python and JavaScript read the first fields by their places. */
typedef struct {
  double score; /* of its last detection */
  int32_t x, y, w, h;
  int32_t id;          /* from 1, or 0 while it has none */
  int32_t visible;     /* whether to show it in this frame */
  int32_t confirmed;   /* whether it has lasted; only the first frame's have an id before that */
  int32_t label;       /* its class in the recent frames */
  int32_t usual_label; /* its class in most of its frames */
  uint32_t forward, backward; /* a bit for each line that it crossed in this frame */

  /* The rest is the tracker's own. Times are in CASCADE_UNITs to a second. */
  cascade_axis axes[2];
  int32_t strong, evidence; /* whether its last detection was strong, and the time so seen */
  int32_t age, unseen;      /* the time since its first detection, and since its last */
  int32_t doubted;          /* the time since its last strong one */
  int32_t label_lead, usual_lead;
  int32_t standing, still, strayed; /* see cascade_steady() */
  int32_t rest[2][2];               /* for each axis, the centre and the side at which it rests */
  int32_t last[2];                  /* the centre at which the lines last saw it */
  uint32_t left, right, through;    /* see cascade_cross_lines() */
  int32_t partner, price, path, from, reached; /* see cascade_assign() */
} cascade_track;

typedef struct {
  double frame_rate;     /* of the frames that it is given; it may change from one to the next */
  double threshold;      /* weaker boxes carry a track on, but start none */
  double patience;       /* the seconds for which an object that is not seen keeps its id */
  int32_t width, height; /* of the frame, so that an object that leaves is forgotten; or 0 */
  cascade_line* lines;
  int32_t n_lines;
  cascade_track* tracks; /* between frames they may be moved to a larger array */
  int32_t capacity, n_tracks;
  int32_t n_objects; /* the distinct objects so far */
  int32_t n_ids, started;
} cascade_tracker;

#endif
