// Fills rows of the value cache. Lanes are samples; a row's padding may be written too.
#pragma once

#include <algorithm>

#include "cpu/kernels.hpp"
#include "cpu/kernels/features.hpp"

namespace cascade::CASCADE_ISA {

template <class V>
CASCADE_INLINE LbpGrid<V> lbp_grid(const SampleIntegrals& integrals, Rect cell) {
  LbpGrid<V> grid;
  for (int i = 0; i < 4; ++i) {
    grid.rows[i] = static_cast<const typename V::Lane*>(integrals.sums) +
                   integrals.offset(false, 0, cell.y + i * cell.height);
    grid.columns[i] = integrals.offset(false, cell.x + i * cell.width, 0);
  }
  return grid;
}

template <int kRects>
CASCADE_INLINE HaarRects<kRects> haar_rects(const SampleIntegrals& integrals,
                                            const Feature& feature) {
  return {feature.weights, integrals.norms, [&](int i) {
            const Point p = rect_corner(feature.rects[i / 4], feature.tilted, i % 4);
            return static_cast<const uint32_t*>(integrals.sums) +
                   integrals.offset(feature.tilted, p.x, p.y);
          }};
}

template <class V>
void fill_lbp_row(const SampleIntegrals& integrals, Rect cell, int first, int end, uint8_t* codes) {
  const LbpGrid<V> grid = lbp_grid<V>(integrals, cell);
  for (int sample = first; sample < end; sample += V::lanes)
    store_low_bytes(grid.code(sample), codes + sample);
}

inline void fill_lbp(const SampleIntegrals& integrals, const LbpRow* rows, int n_rows,
                     int first_sample, int end_sample, CacheBlock block) {
  const auto fill_row = integrals.narrow ? fill_lbp_row<I16> : fill_lbp_row<I32>;
  for (const LbpRow* row = rows; row < rows + n_rows; ++row)
    fill_row(integrals, row->cell, first_sample, end_sample, block.codes + row->row * block.stride);
}

template <int kRects>
void fill_haar_row(const SampleIntegrals& integrals, const Feature& feature, int n_samples,
                   float* values, uint8_t* codes, float* range) {
  const HaarRects<kRects> rects = haar_rects<kRects>(integrals, feature);
  // The last, partial vector also holds samples that must not enter the range.
  const int whole = n_samples / F32::lanes * F32::lanes;
  if (whole < n_samples) rects.value(whole).store(values + whole);
  F32 lows = F32::splat(INFINITY), highs = F32::splat(-INFINITY);
  for (int sample = 0; sample < whole; sample += F32::lanes) {
    const F32 value = rects.value(sample);
    value.store(values + sample);
    lows = min(lows, value);
    highs = max(highs, value);
  }
  float low[F32::lanes], high[F32::lanes];
  lows.store(low);
  highs.store(high);
  float least = *std::min_element(low, low + F32::lanes),
        greatest = *std::max_element(high, high + F32::lanes);
  for (int sample = whole; sample < n_samples; ++sample) {
    least = std::min(least, values[sample]);
    greatest = std::max(greatest, values[sample]);
  }
  const float scale = bin_scale(least, greatest);
  range[0] = least;
  range[1] = scale;
  for (int sample = 0; sample < whole; sample += F32::lanes)
    store_low_bytes(truncate((F32::load(values + sample) - F32::splat(least)) * F32::splat(scale)),
                    codes + sample);
  for (int sample = whole; sample < n_samples; ++sample)
    codes[sample] = uint8_t(haar_bin(values[sample], least, scale));
}

inline void fill_haar(const SampleIntegrals& integrals, const int16_t* features, int n_features,
                      int n_samples, Scratch& scratch, CacheBlock block) {
  float* values = scratch.values.reserve<float>(n_samples + kMostLanes);
  for (int f = 0; f < n_features; ++f) {
    const Feature feature = feature_of_row(features + f * kFeatureRowLength);
    (feature.weights[2] == 0 ? fill_haar_row<2> : fill_haar_row<3>)(integrals, feature, n_samples,
                                                                    values,
                                                                    block.codes + f * block.stride,
                                                                    block.ranges + 2 * f);
  }
}

}  // namespace cascade::CASCADE_ISA
