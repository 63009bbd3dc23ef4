/* Converts a camera's frame, for a program that wants a copy. cascade_detect() needs none. */
#ifndef CASCADE_CAMERA_H
#define CASCADE_CAMERA_H

#include "frame.h"

/* Which byte of an RGB565 pixel comes first. The ESP32's camera driver gives the high one. */
typedef enum { CASCADE_LOW_BYTE_FIRST, CASCADE_HIGH_BYTE_FIRST } cascade_byte_order;

static inline void cascade_rgb565_to_bgr(const uint8_t* pixels, size_t count,
                                         cascade_byte_order order, uint8_t* bgr) {
  const cascade_format format =
      order == CASCADE_HIGH_BYTE_FIRST ? CASCADE_RGB565_HIGH_FIRST : CASCADE_RGB565;
  size_t i;
  for (i = 0; i < count; ++i) cascade_unpack(format, pixels, i, bgr + 3 * i);
}

/* `grey` may be the same memory as `pixels`. */
static inline void cascade_rgb565_to_grey(const uint8_t* pixels, size_t count,
                                          cascade_byte_order order, uint8_t* grey) {
  static const int32_t weights[5] = {3735, 19235, 9798, 16384, 15};
  for (; count--; pixels += 2) {
    uint8_t bgr[3];
    cascade_rgb565_to_bgr(pixels, 1, order, bgr);
    *grey++ = (uint8_t)cascade_mix(weights, bgr[0], bgr[1], bgr[2]);
  }
}

/* `grey` may be the same memory as `pixels`. */
static inline void cascade_yuyv_to_grey(const uint8_t* pixels, size_t count, uint8_t* grey) {
  for (; count--; pixels += 2) *grey++ = *pixels;
}

/* `count` is even. */
static inline void cascade_yuyv_to_bgr(const uint8_t* pixels, size_t count, uint8_t* bgr) {
  size_t i;
  for (i = 0; i < count; ++i) cascade_unpack(CASCADE_YUYV, pixels, i, bgr + 3 * i);
}

#endif
