#include "cpu/screen.hpp"

#include <numeric>

#include "cpu/parallel.hpp"

namespace cascade {
namespace {

constexpr float kMostScale = 1.9f;  // weights total 2^30, and sums have 31 bits
constexpr double kMostDrift = 1 << 18;
constexpr double kRescalingDrift = 1 << 10;  // of rounding 256 bins, as floats and to integers
constexpr double kGainPerDrift = 3;          // the steepest slope of (p - n)^2 / (p + n)
constexpr double kGainRounding = 1 << 16;    // of float gains, smoothed bins and a side's least

// The median ratio among some 200 samples, or 0 if none has a weight in both rounds.
float common_factor(const uint32_t* old, const uint32_t* now, int count) {
  std::vector<float> ratios;
  for (int i = 0; i < count; i += count / 200 + 1)
    if (old[i] && now[i]) ratios.push_back(float(double(now[i]) / old[i]));
  if (ratios.empty()) return 0;
  std::nth_element(ratios.begin(), ratios.begin() + ratios.size() / 2, ratios.end());
  return ratios[ratios.size() / 2];
}

}  // namespace

// Lists the changes to one class's histograms, and returns the scale that goes before them.
float Screen::plan_update(int side, const std::vector<uint32_t>& weights,
                          std::vector<int32_t>& samples, std::vector<int32_t>& changes) {
  const int first = side ? counts_.positives : 0, end = side ? counts_.fitted() : counts_.positives;
  const size_t start = samples.size();
  auto list_changes = [&](double scale) {
    samples.resize(start + end - first), changes.resize(samples.size());
    size_t count = start;
    double ignored = 0;
    for (int i = first; i < end; ++i) {
      const double wanted = weights[i] - scale * weights_[i];
      // A weight is rounded to a whole number in each round, and its exponential is good to 2^-16
      // of itself. Differences that small are no change of class, and go into the drift.
      const double noise = scale == 0 ? 0 : 3 + (weights[i] >> 16);
      const int32_t change = int32_t(wanted) * (std::fabs(wanted) > noise);
      ignored += std::fabs(wanted - change);
      samples[count] = i, changes[count] = change;
      count += change != 0;
    }
    samples.resize(count), changes.resize(count);
    return ignored;
  };
  const float scale = common_factor(&weights_[first], &weights[first], end - first);
  if (scale > 0 && scale <= kMostScale) {
    drifts[side] = scale * drifts[side] + list_changes(scale) + kRescalingDrift;
    const size_t n_active = end - first - std::count(&weights[first], weights.data() + end, 0u);
    if (drifts[side] <= kMostDrift && samples.size() - start < n_active) return scale;
  }
  drifts[side] = list_changes(0);
  return 0;
}

std::vector<int32_t> Screen::contenders(CacheBlock block, const std::vector<uint32_t>& weights,
                                        SplitRule rule, float to_beat, int threads) {
  std::vector<int32_t> samples, changes;
  const float positive_scale = plan_update(0, weights, samples, changes);
  const int n_positive = int(samples.size());
  const float negative_scale = plan_update(1, weights, samples, changes);
  weights_ = weights;
  n_changes = samples.size();
  // The best estimate may be too high, and that of the best row too low.
  const float margin = float(2 * (kGainPerDrift * (drifts[0] + drifts[1]) + kGainRounding));
  std::atomic<float> best_gain{to_beat};
  const Screening job{samples.data(),
                      changes.data(),
                      {0, n_positive, int(samples.size())},
                      {positive_scale, negative_scale},
                      rule,
                      margin,
                      &best_gain};
  std::vector<float> gains(sums_.shape(0));
  const size_t run = range_size(gains.size(), threads, 8, 128);
  in_scattered_runs(gains.size(), run, threads, [&](size_t first, int count, int) {
    kernels().screen(job, {block.codes + first * block.stride, nullptr, block.stride}, count,
                     &sums_(first, 0), &gains[first]);
  });

  double least = double(best_gain) - margin;
  const auto middle = weights.begin() + counts_.positives;
  const double positive = std::accumulate(weights.begin(), middle, 0u),
               negative = std::accumulate(middle, weights.end(), 0u);
  // Drift can decide whether a split that gains next to nothing counts as one at all.
  const float unsplit =
      bin_gain_bound(rule.discrete, int32_t(positive + negative), int32_t(positive - negative));
  if (least - margin <= unsplit) least = -1;
  std::vector<int32_t> rows;
  for (size_t row = 0; row < gains.size(); ++row)
    if (gains[row] >= least) rows.push_back(int32_t(row));
  return rows;
}

}  // namespace cascade
