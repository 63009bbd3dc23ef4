// Pixels of training patches, in integers so that every device draws the same.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/iou.hpp"
#include "core/resize.hpp"

namespace cascade {

// Patch pixel (i, j) comes from (x + i * x_across + j * x_down, likewise y), in 1/65536 pixels,
// of the image of this width and height that starts at `offset`.
struct Warp {
  int64_t offset, width, height, x, x_across, x_down, y, y_across, y_down;
};

inline bool lies_within(const Warp& warp, size_t n_pixels) {
  return warp.offset >= 0 && warp.width > 0 && warp.height > 0 &&
         size_t(warp.offset + warp.width * warp.height) <= n_pixels;
}

// Beyond the image, its edge repeats.
CASCADE_SHARED uint8_t warped_pixel(const uint8_t* pixels, const Warp& warp, int64_t i, int64_t j) {
  const int64_t right = (warp.width - 1) << 16, bottom = (warp.height - 1) << 16;
  const int64_t x =
      lesser(greater(warp.x + i * warp.x_across + j * warp.x_down, int64_t(0)), right);
  const int64_t y =
      lesser(greater(warp.y + i * warp.y_across + j * warp.y_down, int64_t(0)), bottom);
  const uint8_t* upper = pixels + warp.offset + (y >> 16) * warp.width;
  const Tap tap{int32_t(x >> 16), int32_t(x >> 16) + (x < right), int32_t(x >> 8 & 255)};
  return uint8_t(resized_pixel(upper, upper + (y < bottom) * warp.width, tap, int(y >> 8 & 255)));
}

CASCADE_SHARED uint8_t mixed_pixel(uint8_t own, uint8_t other, uint16_t share) {
  return uint8_t(uint16_t(own * (256 - share) + other * share + 128) >> 8);
}

// A patch's digest is the sum of this over its pixels, eight at a time. The mixing is SplitMix64's.
CASCADE_SHARED uint64_t digest_term(const uint8_t* patch, size_t area, size_t first) {
  uint64_t bits = 0;
  for (size_t i = first; i < lesser(first + 8, area); ++i) bits = bits << 8 | patch[i];
  bits += (first + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace cascade
