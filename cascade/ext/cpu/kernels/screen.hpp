// Brings the kept histograms of rows up to date, and estimates each row's gain from them.
#pragma once

#include <cstring>

#include "cpu/kernels/bins.hpp"
#include "cpu/kernels/compiler.hpp"

namespace cascade::CASCADE_ISA {

// Asks for a stretch of memory line by line, so that it arrives while other work is done.
struct Fetcher {
  const char *next, *end;

  Fetcher(const void* from, size_t size) : next(static_cast<const char*>(from)), end(next + size) {}
  CASCADE_INLINE void step() {
    CASCADE_PREFETCH(next);
    next += 64;
  }
  ptrdiff_t lines() const { return (end - next) / 64; }
};

// Sums wrap, since a bin may overflow between one change and the next.
template <int kRows, class Sums>
CASCADE_NOINLINE void take_in(const Screening& job, int side, CacheBlock block, Sums* sums,
                              Fetcher& codes_ahead, Fetcher& sums_ahead) {
  const int32_t *samples = job.samples, *changes = job.changes;
  auto* const bins = reinterpret_cast<uint32_t*>(sums->of_class[side]);
  const size_t stride = block.stride;
  auto add = [&](ptrdiff_t i) {
    const uint8_t* codes = block.codes + samples[i];
    const uint32_t change = uint32_t(changes[i]);
    size_t own[kRows];
    for (int r = 0; r < kRows; ++r) own[r] = codes[r * stride];
    for (int r = 0; r < kRows; ++r) bins[r * kWords<Sums> + (own[r] >> Sums::kShift)] += change;
  };
  ptrdiff_t i = job.ends[side];
  const ptrdiff_t end = job.ends[side + 1];
  for (Fetcher* shared : {&codes_ahead, &sums_ahead}) {
    Fetcher ahead = *shared;
    for (const ptrdiff_t last = std::min(end, i + ahead.lines()); i < last; ++i) {
      ahead.step();
      add(i);
    }
    *shared = ahead;
  }
  for (; i < end; ++i) add(i);
}

template <int kCount>
void rescale(int32_t (&bins)[kCount], float scale) {
  if (scale == 0)  // the sums may be uninitialised
    std::memset(bins, 0, sizeof bins);
  else
    for (int bin = 0; bin < kCount; ++bin) bins[bin] = int32_t(float(bins[bin]) * scale + 0.5f);
}

inline float estimated_gain(const Screening& job, const KeptSums<false>& sums) {
  alignas(64) Bins bins;
  for (int bin = 0; bin < kBins; ++bin) {
    const int32_t positive = std::max(sums.of_class[0][bin], 0);
    const int32_t negative = std::max(sums.of_class[1][bin], 0);
    bins.hessian[bin] = positive + negative;
    bins.gradient[bin] = positive - negative;
  }
  smooth(bins, job.rule);
  const float best = job.best_gain->load(std::memory_order_relaxed);
  const float gain = best_split(bins, job.rule, best - job.margin).gain;
  if (gain > best) job.best_gain->store(gain, std::memory_order_relaxed);
  return gain;
}

// The greatest gain of the splits whose left sides have these sums of positives and negatives.
template <int kCount>
CASCADE_INLINE float greatest_gain(bool discrete, const int32_t* positives,
                                   const int32_t* negatives, int32_t all_positive,
                                   int32_t all_negative) {
  int32_t hessian[kCount], gradient[kCount];
  for (int i = 0; i < kCount; ++i)
    hessian[i] = positives[i] + negatives[i], gradient[i] = positives[i] - negatives[i];
  const int32_t all_gradient = all_positive - all_negative;
  if (!discrete)
    return rough_gain(hessian, gradient, kCount, all_positive + all_negative, all_gradient);
  float gains[kCount];
  for (int i = 0; i < kCount; ++i)
    gains[i] = std::fabs(float(gradient[i]) - float(all_gradient - gradient[i]));
  return fold_lanes(gains, kCount, [](F32 a, F32 b) { return max(a, b); });
}

// An upper bound: no cut within a kept bin gains more than one that parts the bin's two classes.
// The best gain is raised only by the cuts between bins, which are real ones.
inline float estimated_gain(const Screening& job, const KeptSums<true>& sums) {
  static constexpr int kCount = KeptSums<true>::kKeptBins;  // or MSVC captures it as a variable
  alignas(64) int32_t running[2][I32::lanes + kCount];
  int32_t *positives = running[0] + I32::lanes, *negatives = running[1] + I32::lanes;
  positives[-1] = negatives[-1] = 0;
  for (int bin = 0; bin < kCount; ++bin) {
    positives[bin] = std::max(sums.of_class[0][bin], 0);
    negatives[bin] = std::max(sums.of_class[1][bin], 0);
  }
  make_running(positives, negatives, kCount);
  auto gain = [&](int positive_lag, int negative_lag) {
    return greatest_gain<kCount>(job.rule.discrete, positives - positive_lag,
                                 negatives - negative_lag, positives[kCount - 1],
                                 negatives[kCount - 1]);
  };
  const float bound = std::max(gain(0, 1), gain(1, 0));
  const float best = job.best_gain->load(std::memory_order_relaxed);
  if (const float real = bound > best ? gain(0, 0) : 0; real > best)
    job.best_gain->store(real, std::memory_order_relaxed);
  return bound;
}

template <class Sums>
void screen_rows(const Screening& job, CacheBlock block, int n_rows, Sums* sums, float* gains) {
  constexpr int kTogether = 8;
  for (int first = 0, count; first < n_rows; first += count) {
    count = n_rows - first >= kTogether ? kTogether : 1;
    const int end = first + count, n_next = std::min(kTogether, n_rows - end);
    const CacheBlock rows{block.codes + first * block.stride, nullptr, block.stride};
    Fetcher codes_ahead(block.codes + end * block.stride, n_next * block.stride);
    Fetcher sums_ahead(sums + end, n_next * sizeof(Sums));
    for (int side = 0; side < 2; ++side) {
      for (int r = first; r < end; ++r) rescale(sums[r].of_class[side], job.scales[side]);
      const auto update = count > 1 ? take_in<kTogether, Sums> : take_in<1, Sums>;
      update(job, side, rows, sums + first, codes_ahead, sums_ahead);
    }
    for (int r = first; r < end; ++r) gains[r] = estimated_gain(job, sums[r]);
  }
}

inline void screen(const Screening& job, CacheBlock block, int n_rows, int32_t* sums,
                   float* gains) {
  if (job.rule.ordered)
    screen_rows(job, block, n_rows, reinterpret_cast<KeptSums<true>*>(sums), gains);
  else
    screen_rows(job, block, n_rows, reinterpret_cast<KeptSums<false>*>(sums), gains);
}

}  // namespace cascade::CASCADE_ISA
