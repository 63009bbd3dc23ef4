/* A frame, and its pixels in each format. */
#ifndef CASCADE_FRAME_H
#define CASCADE_FRAME_H

#include "types.h"

typedef struct {
  const uint8_t* pixels;
  int width, height;
  ptrdiff_t stride;
  cascade_format format;
  int pixel_bytes;
  int blue, green, red; /* their places within a pixel */
  int border;           /* the scan sees so many copies of the edge on each side */
} cascade_frame;

CASCADE_ALWAYS_INLINE int cascade_mix(const int32_t* channel, int blue, int green, int red) {
  const int32_t sum = channel[0] * blue + channel[1] * green + channel[2] * red + channel[3];
  return sum < 0 ? 0 : sum >> channel[4] > 255 ? 255 : (int)(sum >> channel[4]);
}

/* The blue, green and red of a pixel in one of the cameras' formats, exactly as cv2 converts it. */
CASCADE_APART void cascade_unpack(cascade_format format, const uint8_t* row, size_t x,
                                  uint8_t* bgr) {
  if (format == CASCADE_YUYV) {           /* by BT.601, with Y from 16 to 235 */
    static const int32_t weights[3][5] = {/* of Y, U and V, as a model's channel */
                                          {1220542, 2116026, 0, 1 << 19, 20},
                                          {1220542, -409993, -852492, 1 << 19, 20},
                                          {1220542, 0, 1673527, 1 << 19, 20}};
    const uint8_t* pair = row + x / 2 * 4;
    const int luma = row[2 * x] < 16 ? 0 : row[2 * x] - 16, u = pair[1] - 128, v = pair[3] - 128;
    bgr[0] = (uint8_t)cascade_mix(weights[0], luma, u, v);
    bgr[1] = (uint8_t)cascade_mix(weights[1], luma, u, v);
    bgr[2] = (uint8_t)cascade_mix(weights[2], luma, u, v);
  } else {
    const size_t low_first = format == CASCADE_RGB565;
    const unsigned high = row[2 * x + low_first], low = row[2 * x + 1 - low_first];
    bgr[0] = (uint8_t)(low << 3);
    bgr[1] = (uint8_t)((high << 5 | low >> 3) & 0xfc);
    bgr[2] = (uint8_t)(high & 0xf8);
  }
}

/* A pixel's bytes. Those of a camera's format are unpacked into the three of `spare`. */
CASCADE_ALWAYS_INLINE const uint8_t* cascade_pixel_at(const cascade_frame* frame,
                                                      const uint8_t* row, int32_t x,
                                                      uint8_t* spare) {
  if (frame->format <= CASCADE_RGBA) return row + x * frame->pixel_bytes;
  cascade_unpack(frame->format, row, (size_t)x, spare);
  return spare;
}

/* A model that needs no colour takes the Y of YUYV as its grey. */
static inline void cascade_set_format(cascade_frame* frame, cascade_format format,
                                      int needs_colour) {
  static const uint8_t pixel_bytes[] = {1, 3, 3, 4, 4, 2, 2, 2};
  frame->pixel_bytes = pixel_bytes[format];
  frame->format = format == CASCADE_YUYV && !needs_colour ? CASCADE_GREY : format;
  frame->green = frame->format != CASCADE_GREY;
  frame->blue = format == CASCADE_RGB || format == CASCADE_RGBA ? 2 : 0;
  frame->red = 2 * frame->green - frame->blue;
}

#endif
