// cv2's INTER_LINEAR_EXACT.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/portable.hpp"

namespace cascade {

// Two source pixels, and the weight of the second out of 256.
struct Tap {
  int32_t first, second, weight;
};

// cv2 divides twice, which sometimes differs from source / level.
CASCADE_SHARED double resize_ratio(int source, int level) { return 1.0 / (double(level) / source); }

CASCADE_SHARED Tap resize_tap(double ratio, int source, int index) {
  const double position = ratio * (index + 0.5) - 0.5;
  if (position < 0) return {0, 0, 0};
  if (position >= source - 1) return {source - 1, source - 1, 0};
  const int32_t first = int32_t(position);
  return {first, first + 1, int32_t(rint((position - first) * 256))};
}

CASCADE_SHARED int resized_pixel(const uint8_t* upper, const uint8_t* lower, Tap x, int y_weight) {
  const int top = upper[x.first] * (256 - x.weight) + upper[x.second] * x.weight;
  const int bottom = lower[x.first] * (256 - x.weight) + lower[x.second] * x.weight;
  return (top * (256 - y_weight) + bottom * y_weight + 32768) >> 16;
}

}  // namespace cascade
