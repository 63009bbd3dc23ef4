// Shrinks a picture to the bits that cv2's INTER_AREA gives on x86-64 for a ratio that is not whole.
// cv2's builds for Arm fuse its multiplications and additions, so their pixels differ.
#include <algorithm>
#include <cmath>

#include "cpu/bindings.hpp"

namespace cascade {
namespace {

// The pixels that one pixel of the result covers along an axis, and the share of each.
struct Cover {
  int first;
  std::vector<float> shares;
};

std::vector<Cover> covers(int length, int count) {
  constexpr double kSliver = 1e-3;  // less of a pixel than this is left out
  const double step = 1 / (double(count) / length);
  std::vector<Cover> all(count);
  for (int i = 0; i < count; ++i) {
    const double start = i * step, end = start + step, width = std::min(step, length - start);
    const int last = std::min(int(end), length - 1);
    const int first_whole = std::min(int(std::ceil(start)), last);
    Cover& cover = all[i];
    cover.first = first_whole - (first_whole - start > kSliver);
    cover.shares.assign(last - cover.first, float(1 / width));
    if (cover.first < first_whole) cover.shares[0] = float((first_whole - start) / width);
    if (end - last > kSliver)
      cover.shares.push_back(float(std::min({end - last, 1.0, width}) / width));
  }
  return all;
}

// Both arrays are [y, x, channel].
void shrink(Array<const uint8_t, 3> pixels, Array<uint8_t, 3> result) {
  const size_t channels = pixels.shape(2), stride = pixels.shape(1) * channels;
  require(result.size() && result.shape(0) <= pixels.shape(0) &&
              result.shape(1) <= pixels.shape(1) && result.shape(2) == channels,
          "the result must be no larger than the picture, and have its channels");
  nb::gil_scoped_release no_gil;
  const auto columns = covers(int(pixels.shape(1)), int(result.shape(1)));
  std::vector<float> sums(columns.size() * channels), row(stride);
  uint8_t* out = result.data();
  for (const Cover& rows : covers(int(pixels.shape(0)), int(result.shape(0)))) {
    std::fill(sums.begin(), sums.end(), 0.f);
    for (size_t y = 0; y < rows.shares.size(); ++y) {
      std::copy_n(pixels.data() + (rows.first + y) * stride, stride, row.begin());
      float* sum = sums.data();
      for (const Cover& column : columns)
        for (size_t channel = 0; channel < channels; ++channel) {
          const float* values = &row[column.first * channels + channel];
          float across = 0;
          for (size_t x = 0; x < column.shares.size(); ++x)
            across += values[x * channels] * column.shares[x];
          *sum++ += across * rows.shares[y];
        }
    }
    constexpr float kWholeOnly = 1 << 23;  // a float this large has no bits for a fraction
    for (const float sum : sums) *out++ = uint8_t(std::min(sum + kWholeOnly - kWholeOnly, 255.f));
  }
}

}  // namespace

void bind_shrink(nb::module_& module) { module.def("shrink", shrink); }

}  // namespace cascade
