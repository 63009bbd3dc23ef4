// The best split of one feature's histograms, by the rules of core/split.hpp.
#pragma once

#include <algorithm>

#include "cpu/kernels.hpp"

namespace cascade::CASCADE_ISA {

struct Bins {
  int32_t hessian[kBins], gradient[kBins];
};

inline void smooth(int32_t* bins, float share) {
  // Each round pairs the codes that differ in the top bit and rotates the next bit to the top.
  float now[kBins], next[kBins];
  for (int code = 0; code < kBins; ++code) now[code] = float(bins[code]);
  auto round = [share](const float* from, float* to) {
    for (int code = 0; code < kBins / 2; ++code) {
      to[2 * code] = smoothed(from[code], from[code + kBins / 2], share);
      to[2 * code + 1] = smoothed(from[code + kBins / 2], from[code], share);
    }
  };
  for (int bit = 0; bit < 8; bit += 2) {
    round(now, next);
    round(next, now);
  }
  for (int code = 0; code < kBins; ++code) bins[code] = int32_t(now[code]);
}

template <class Fold>
float fold_lanes(const float* numbers, int count, Fold fold) {
  F32 folded = F32::load(numbers);
  for (int i = F32::lanes; i < count; i += F32::lanes)
    folded = fold(folded, F32::load(numbers + i));
  float lanes[F32::lanes];
  folded.store(lanes);
  for (int i = 1; i < F32::lanes; ++i) folded = fold(folded, F32::splat(lanes[i]));
  folded.store(lanes);
  return lanes[0];
}

inline float gain_bound(const int32_t* hessian, const int32_t* gradient, int count, bool discrete) {
  float bounds[kBins];
  if (discrete)
    for (int i = 0; i < count; ++i) bounds[i] = bin_gain_bound(true, hessian[i], gradient[i]);
  else
    for (int i = 0; i < count; ++i) bounds[i] = bin_gain_bound(false, hessian[i], gradient[i]);
  return fold_lanes(bounds, count, [](F32 a, F32 b) { return a + b; });
}

inline void make_running(int32_t* hessian, int32_t* gradient, int count) {
  I32 hessian_before = I32::splat(0), gradient_before = hessian_before;
  for (int i = 0; i < count; i += I32::lanes) {
    const I32 hessians = running_sum(I32::load(hessian + i)),
              gradients = running_sum(I32::load(gradient + i));
    (hessians + hessian_before).store(hessian + i);
    (gradients + gradient_before).store(gradient + i);
    hessian_before = hessian_before + last_lane(hessians);
    gradient_before = gradient_before + last_lane(gradients);
  }
}

// The squared-error gain of the best prefix, in float, from running sums.
inline float rough_gain(const int32_t* hessian, const int32_t* gradient, int count,
                        int32_t all_hessian, int32_t all_gradient) {
  float gains[kBins];
  for (int i = 0; i < count; ++i)
    gains[i] = bin_gain_bound(false, hessian[i], gradient[i]) +
               bin_gain_bound(false, all_hessian - hessian[i], all_gradient - gradient[i]);
  return fold_lanes(gains, count, [](F32 a, F32 b) { return max(a, b); });
}

inline float rough_gain(const int32_t* hessian, const int32_t* gradient, int count) {
  return rough_gain(hessian, gradient, count, hessian[count - 1], gradient[count - 1]);
}

// Bins of similar mean are merged into buckets, which are in order without a sort. By the triangle
// inequality, the root of any split's gain is at most that of the best cut between buckets plus
// that of the variance which the merging hid.
inline float bucket_bound(const Bins& bins, float bin_bound) {
  constexpr int kBuckets = 64;
  int32_t bucket[kBins], hessian[kBuckets] = {}, gradient[kBuckets] = {};
  for (int code = 0; code < kBins; ++code) {
    const float mean = float(bins.gradient[code]) / float(std::max(bins.hessian[code], 1));
    bucket[code] = int32_t(std::min(std::max((mean + 1) * (kBuckets / 2), 0.0f), kBuckets - 1.0f));
  }
  for (int code = 0; code < kBins; ++code) {
    hessian[bucket[code]] += bins.hessian[code];
    gradient[bucket[code]] += bins.gradient[code];
  }
  const float hidden = bin_bound * 1.0001f - gain_bound(hessian, gradient, kBuckets, false);
  make_running(hessian, gradient, kBuckets);
  const float root =
      std::sqrt(rough_gain(hessian, gradient, kBuckets)) + std::sqrt(std::max(hidden, 0.0f));
  return root * root;
}

inline Split best_prefix(Bins& bins, bool discrete, float to_beat) {
  Split split{-1, 0, 0, {}};
  make_running(bins.hessian, bins.gradient, kBins);
  if (!discrete && rough_gain(bins.hessian, bins.gradient, kBins) * kBoundSlack < to_beat)
    return split;
  double best = -1;
  for (int i = 0; i + 1 < kBins; ++i) {
    const double gain = split_gain(discrete, bins.hessian[i], bins.gradient[i],
                                   bins.hessian[kBins - 1], bins.gradient[kBins - 1]);
    if (gain > best) best = gain, split.left_bins = i + 1;
  }
  split.gain = float(best);
  return split;
}

inline Split best_subset(const Bins& bins, bool discrete, float to_beat) {
  const float bound = gain_bound(bins.hessian, bins.gradient, kBins, discrete);
  if (bound * kBoundSlack < to_beat ||
      (!discrete && bucket_bound(bins, bound) * kBoundSlack < to_beat))
    return {-1, 0, 0, {}};
  uint64_t keys[kBins];
  for (int code = 0; code < kBins; ++code)
    keys[code] = bin_order_key(bins.hessian[code], bins.gradient[code], code);
  std::sort(keys, keys + kBins);
  Bins sorted;
  for (int i = 0; i < kBins; ++i) {
    sorted.hessian[i] = bins.hessian[keys[i] & 255];
    sorted.gradient[i] = bins.gradient[keys[i] & 255];
  }
  Split split = best_prefix(sorted, discrete, to_beat);
  for (int i = 0; i < split.left_bins; ++i)
    split.subset[(keys[i] & 255) >> 5] |= 1u << (keys[i] & 31);
  return split;
}

inline void smooth(Bins& bins, const SplitRule& rule) {
  if (rule.smoothing == 0 || rule.ordered) return;
  smooth(bins.hessian, rule.smoothing);
  smooth(bins.gradient, rule.smoothing);
}

// It may give no split in place of one that gains less than `to_beat`.
inline Split best_split(Bins& bins, const SplitRule& rule, float to_beat) {
  return rule.ordered ? best_prefix(bins, rule.discrete, to_beat)
                      : best_subset(bins, rule.discrete, to_beat);
}

}  // namespace cascade::CASCADE_ISA
