/* The rows of a frame's smaller copies, as cv2's INTER_LINEAR_EXACT makes them. */
#ifndef CASCADE_RESIZE_H
#define CASCADE_RESIZE_H

#include "frame.h"

/* A pixel of the frame, and the weight of the next one out of 256. */
typedef struct {
  uint16_t first, weight;
} cascade_tap;

/* rint() of a number from 0 up: ties go to the even. */
CASCADE_APART int32_t cascade_round(double value) {
  const int32_t whole = (int32_t)value;
  const double rest = value - whole;
  return whole + (whole & 1 ? rest >= 0.5 : rest > 0.5);
}

/* cv2 divides twice, which sometimes differs from source / level. */
static inline double cascade_ratio(int source, int level) { return 1.0 / ((double)level / source); }

CASCADE_APART cascade_tap cascade_tap_at(double ratio, int index, int side, int border) {
  const double centre = ratio * (index + 0.5);
  const double position = centre - 0.5;
  int first = (int)position, weight = cascade_round((position - first) * 256);
  cascade_tap tap;
  first -= border;
  if (first < 0) first = weight = 0;
  if (first > side - 2) first = side - 2, weight = 256;
  tap.first = (uint16_t)first;
  tap.weight = (uint16_t)weight;
  return tap;
}

static inline uint8_t cascade_blend(int top_left, int top_right, int low_left, int low_right,
                                    int32_t across, int32_t down) {
  const int32_t top = top_left * 256 + (top_right - top_left) * across;
  const int32_t low = low_left * 256 + (low_right - low_left) * across;
  return (uint8_t)((top * 256 + (low - top) * down + 32768) >> 16);
}

/* Colour is mixed at the taps, so that no grey copy of the frame is needed. */
static inline void cascade_resize_row(const cascade_frame* frame, const int32_t* channel,
                                      cascade_tap row, const cascade_tap* columns, int count,
                                      uint8_t* out) {
  const uint8_t *top = frame->pixels + row.first * frame->stride, *low = top + frame->stride;
  int x, i;
  if (frame->format == CASCADE_GREY) {
    const ptrdiff_t step = frame->pixel_bytes;
    for (x = 0; x < count; ++x) {
      const ptrdiff_t at = columns[x].first * step, next = at + step;
      out[x] = cascade_blend(top[at], top[next], low[at], low[next], columns[x].weight, row.weight);
    }
    return;
  }
  for (x = 0; x < count; ++x) {
    int mixed[4];
    for (i = 0; i < 4; ++i) {
      uint8_t spare[3];
      const uint8_t* pixel =
          cascade_pixel_at(frame, i & 2 ? low : top, columns[x].first + (i & 1), spare);
      mixed[i] = cascade_mix(channel, pixel[frame->blue], pixel[frame->green], pixel[frame->red]);
    }
    out[x] = cascade_blend(mixed[0], mixed[1], mixed[2], mixed[3], columns[x].weight, row.weight);
  }
}

#endif
