/* cascade_sample_row() for speed, with the same bits, and also straight from a camera's frame. */
#ifndef CASCADE_SAMPLE_H
#define CASCADE_SAMPLE_H

#include "convolve.h"
#include "frame.h"

/* The networks pass `picture` along, and the sampler finds the frame behind it. */
typedef struct {
  cascade_picture picture;
  const cascade_frame* frame;
} cascade_view;

/* The ways to add pixels up. Each is compiled into a loop of its own. */
enum {
  CASCADE_ADD_LOW_FIRST, /* RGB565, whose three fields are added at once */
  CASCADE_ADD_HIGH_FIRST,
  CASCADE_ADD_WORDS, /* four bytes to a pixel */
  CASCADE_ADD_COLOURS,
  CASCADE_ADD_GREYS
};

/* `outer` has the sum of the blues in its lower half, and that of the reds in its upper half. */
typedef struct {
  uint32_t outer, middle;
} cascade_colour_sums;

CASCADE_ALWAYS_INLINE void cascade_add_pixel(const cascade_frame* frame, int way,
                                             const uint8_t* row, int32_t x,
                                             cascade_colour_sums* sums) {
  if (way <= CASCADE_ADD_HIGH_FIRST) {
    const uint8_t* pixel = row + 2 * x;
    const uint32_t both = (uint32_t)pixel[!way] << 8 | pixel[way];
    sums->outer += (both | both << 16) & 0x07e0f81f; /* each field has room for 16 pixels */
  } else if (way == CASCADE_ADD_WORDS) {
#if CASCADE_WORDS
    const uint32_t word = *(const cascade_word*)(row + 4 * x);
    sums->outer += word & 0xff00ff;
    sums->middle += word >> 8 & 0xff;
#endif
  } else {
    uint8_t spare[3];
    const uint8_t* pixel = cascade_pixel_at(frame, row, x, spare);
    const uint8_t blue = pixel[frame->blue], green = pixel[frame->green], red = pixel[frame->red];
    sums->outer += (uint32_t)red << 16 | blue;
    sums->middle += way == CASCADE_ADD_COLOURS || !frame->green
                        ? green
                        : (uint32_t)cascade_grey_of(blue, green, red);
  }
}

CASCADE_ALWAYS_INLINE void cascade_sample_by(int way, const cascade_frame* shared,
                                             const cascade_sampling* how, uint8_t* out) {
  const cascade_frame frame = *shared; /* a copy, which writing to `out` cannot change */
  const int32_t taps = how->taps, *column = how->columns, *const end = column + how->width * taps;
  /* Times this, over 65536, is an exact division of any sum that can occur. */
  const uint32_t share = 65535 / (uint32_t)(taps * taps) + 1;
  const uint8_t* rows[CASCADE_MOST_TAPS] = {NULL, NULL, NULL, NULL};
  int32_t n_rows = 0, i;
  for (i = 0; i < taps; ++i)
    if (how->rows[i] >= 0) rows[n_rows++] = frame.pixels + how->rows[i] * frame.stride;
  while (column < end) {
    const int32_t* const next = column + taps;
    cascade_colour_sums sums = {0, 0};
    uint32_t outside = (uint32_t)(taps * (taps - n_rows));
    do {
      const int32_t x = *column;
      if (x < 0 || !n_rows) {
        outside += (uint32_t)n_rows;
        continue;
      }
      cascade_add_pixel(&frame, way, rows[0], x, &sums);
      if (n_rows == 1) continue;
      cascade_add_pixel(&frame, way, rows[1], x, &sums);
      if (n_rows == 2) continue;
      cascade_add_pixel(&frame, way, rows[2], x, &sums);
      if (n_rows == 3) continue;
      cascade_add_pixel(&frame, way, rows[3], x, &sums);
    } while (++column < next);
    if (way <= CASCADE_ADD_HIGH_FIRST) {
      sums.middle = sums.outer >> 21 << 2;
      sums.outer = (sums.outer & 0x7ff) << 3 | (sums.outer & 0x1ff800) << 8;
    }
    if (way == CASCADE_ADD_WORDS && frame.blue) sums.outer = sums.outer << 16 | sums.outer >> 16;
    sums.outer += outside * CASCADE_OUTSIDE * 0x10001;
    sums.middle += outside * CASCADE_OUTSIDE;
    if (way != CASCADE_ADD_GREYS) *out++ = (uint8_t)((sums.outer & 0xffff) * share >> 16);
    *out++ = (uint8_t)(sums.middle * share >> 16);
    if (way != CASCADE_ADD_GREYS) *out++ = (uint8_t)((sums.outer >> 16) * share >> 16);
  }
}

CASCADE_APART void cascade_sample_fast(const cascade_picture* picture, const cascade_sampling* how,
                                       uint8_t* out) {
  const cascade_frame* frame = ((const cascade_view*)(const void*)picture)->frame;
  if (how->channels == 1)
    cascade_sample_by(CASCADE_ADD_GREYS, frame, how, out);
  else if (frame->format == CASCADE_RGB565)
    cascade_sample_by(CASCADE_ADD_LOW_FIRST, frame, how, out);
  else if (frame->format == CASCADE_RGB565_HIGH_FIRST)
    cascade_sample_by(CASCADE_ADD_HIGH_FIRST, frame, how, out);
  else if (CASCADE_WORDS == 4 && frame->pixel_bytes == 4)
    cascade_sample_by(CASCADE_ADD_WORDS, frame, how, out);
  else
    cascade_sample_by(CASCADE_ADD_COLOURS, frame, how, out);
}

#endif
