// Rows of a pyramid level, straight from the image.
#pragma once

#include <algorithm>
#include <cstring>

#include "core/resize.hpp"
#include "cpu/kernels.hpp"
#include "cpu/kernels/compiler.hpp"

namespace cascade::CASCADE_ISA {

class RowResizer {
 public:
  // Prepares the level's columns from `x` on. Past `n_columns`, a row has padding of any value.
  RowResizer(Image image, Tile tile, int x, int n_columns, Scratch& scratch)
      : image_(image),
        y_ratio_(resize_ratio(image.height, tile.level_height)),
        n_columns_((n_columns + I16::lanes - 1) / I16::lanes * I16::lanes),
        taps_(scratch.taps.reserve<Tap>(n_columns_)),
        pixels_(scratch.pixels.reserve<int16_t>(n_columns_ + 4 * kMostLanes)) {
    const double ratio = resize_ratio(image.width, tile.level_width);
    for (int i = 0; i < n_columns_; ++i)
      taps_[i] = i < n_columns ? resize_tap(ratio, image.width, x + i) : taps_[i - 1];
#ifdef CASCADE_SHUFFLES
    if (image.width >= kBlockBytes) plan_shuffles(scratch);
#endif
  }

  // The row's pixels less 128. Rows are asked for in order, and none from `end` on.
  const int16_t* row(int y, int end) {
    for (fetched_ = std::max(fetched_, y + 1); fetched_ < std::min(y + kRowsAhead, end); ++fetched_)
      prefetch(fetched_);
    const Tap tap = resize_tap(y_ratio_, image_.height, y);
    const uint8_t* upper = image_.pixels + size_t(tap.first) * image_.width;
    const uint8_t* lower = image_.pixels + size_t(tap.second) * image_.width;
#ifdef CASCADE_SHUFFLES
    switch (n_loads_) {
      case 1:
        return shuffled_row<1>(upper, lower, tap.weight);
      case 2:
        return shuffled_row<2>(upper, lower, tap.weight);
      case 4:
        return shuffled_row<4>(upper, lower, tap.weight);
      case 8:
        return shuffled_row<8>(upper, lower, tap.weight);
    }
#endif
    for (int i = 0; i < n_columns_; ++i)
      pixels_[i] = int16_t(resized_pixel(upper, lower, taps_[i], tap.weight) - 128);
    return pixels_;
  }

 private:
  static constexpr int kRowsAhead = 8;

  // A strip's rows are too short and far apart for the processor to foresee.
  CASCADE_INLINE void prefetch(int y) const {
    const Tap tap = resize_tap(y_ratio_, image_.height, y);
    const int left = taps_[0].first, right = taps_[n_columns_ - 1].second;
    const uint8_t* upper = image_.pixels + size_t(tap.first) * image_.width;
    const uint8_t* lower = image_.pixels + size_t(tap.second) * image_.width;
    for (int x = left; x < right + 64; x += 64) {
      CASCADE_PREFETCH(upper + std::min(x, right));
      CASCADE_PREFETCH(lower + std::min(x, right));
    }
  }

  Image image_;
  double y_ratio_;
  int n_columns_, fetched_ = 0;
  Tap* taps_;
  int16_t* pixels_;

#ifdef CASCADE_SHUFFLES
  // A block of 8 pixels picks its 16 taps from as few 16-byte loads as the reduction allows.
  static constexpr int kBlockBytes = 16, kBlockPixels = 8, kBlocks = I16::lanes / kBlockPixels;
  int n_loads_ = 0;
  int32_t* starts_ = nullptr;    // [vector, load, block]
  uint8_t* patterns_ = nullptr;  // [vector, load, lane, 2]
  uint8_t* weights_ = nullptr;   // [pixel, 2]

  bool loads_cover(int pixels_per_load) const {
    for (int i = 0; i < n_columns_; i += pixels_per_load)
      if (taps_[i + pixels_per_load - 1].second - taps_[i].first >= kBlockBytes) return false;
    return true;
  }

  void plan_shuffles(Scratch& scratch) {
    int per_load = kBlockPixels;
    while (!loads_cover(per_load)) per_load /= 2;
    n_loads_ = kBlockPixels / per_load;
    starts_ = scratch.starts.reserve<int32_t>(n_columns_ / per_load);
    patterns_ = scratch.patterns.reserve<uint8_t>(2 * n_columns_ * n_loads_);
    weights_ = scratch.weights.reserve<uint8_t>(2 * n_columns_);
    std::memset(patterns_, 0x80, 2 * n_columns_ * n_loads_);
    for (int first = 0; first < n_columns_; first += per_load) {
      const int lane = first % I16::lanes;
      const int load = first / I16::lanes * n_loads_ + lane % kBlockPixels / per_load;
      const int start = std::min(taps_[first].first, image_.width - kBlockBytes);
      starts_[load * kBlocks + lane / kBlockPixels] = start;
      for (int i = 0; i < per_load; ++i) {
        Tap tap = taps_[first + i];
        // A weight of 256 does not fit a byte, so that pixel is taken twice at 128.
        if (tap.weight == 0) tap = {tap.first, tap.first, 128};
        if (tap.weight == 256) tap = {tap.second, tap.second, 128};
        uint8_t* pattern = patterns_ + 2 * (load * I16::lanes + lane + i);
        pattern[0] = uint8_t(tap.first - start);
        pattern[1] = uint8_t(tap.second - start);
        weights_[2 * (first + i)] = uint8_t(256 - tap.weight);
        weights_[2 * (first + i) + 1] = uint8_t(tap.weight);
      }
    }
  }

  template <int kLoads>
  const int16_t* shuffled_row(const uint8_t* upper, const uint8_t* lower, int y_weight) const {
    const int32_t* starts = starts_;
    const uint8_t *patterns = patterns_, *weights = weights_;
    int16_t* const pixels = pixels_;
    for (int i = 0, end = n_columns_; i < end; i += I16::lanes) {
      I16 top = I16::splat(0), bottom = top;
      for (int load = 0; load < kLoads; ++load, starts += kBlocks, patterns += 2 * I16::lanes) {
        const I16 pattern = I16::load(patterns);
        top = top + shuffle_blocks(upper, starts, pattern);
        bottom = bottom + shuffle_blocks(lower, starts, pattern);
      }
      const I16 pair = I16::load(weights + 2 * i);
      blend_rows(blend_pairs(top, pair), blend_pairs(bottom, pair), y_weight).store(pixels + i);
    }
    return pixels;
  }
#endif
};

inline void cut_patch(Image image, Tile tile, int width, int height, Scratch& scratch,
                      uint8_t* patch) {
  RowResizer resizer(image, tile, tile.x, width, scratch);
  for (int y = 0; y < height; ++y) {
    const int16_t* row = resizer.row(tile.y + y, tile.y + height);
    for (int x = 0; x < width; ++x) patch[y * width + x] = uint8_t(row[x] + 128);
  }
}

}  // namespace cascade::CASCADE_ISA
