// The kernels that are compiled once per instruction set, and their arguments.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "core/iou.hpp"
#include "core/split.hpp"
#include "cpu/scan_plan.hpp"

namespace cascade {

struct Image {
  const uint8_t* pixels;
  int width, height;
};

struct Hit {
  int32_t x, y;
  double score;
};

// Memory that one thread reuses from task to task, aligned to cache lines.
class Buffer {
 public:
  template <class T>
  T* reserve(size_t count) {
    const size_t n_lines = (count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line);
    if (lines_.size() < n_lines) lines_.resize(n_lines);
    return reinterpret_cast<T*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    unsigned char bytes[64];
  };
  std::vector<Line> lines_;
};

struct Scratch {
  Buffer taps, starts, patterns, weights, pixels, integrals, diagonals, values, skips;
  Buffer windows, packed;
};

// The integrals of a stage's samples, as [point, sample]. The tilted points follow the upright.
struct SampleIntegrals {
  void* sums;
  float* norms;
  size_t stride;  // a multiple of kMostLanes
  int width, height;
  bool haar, tilted, narrow;
  size_t offset(bool is_tilted, int x, int y) const {
    return ((size_t(is_tilted) * (height + 1) + y) * (width + 1) + x) * stride;
  }
};

// Rows of the value cache, and for Haar each row's least value and bin scale.
struct CacheBlock {
  uint8_t* codes;
  float* ranges;
  size_t stride;
};

struct LbpRow {
  Rect cell;
  int32_t row;  // in the cache block
};

// Samples are summed in tiers, the heaviest first. After each, a feature is dropped if it could not
// win even were all the remaining samples split perfectly (Appel et al., 2013).
struct Tier {
  int ends[3];  // its positives lie between the first two, its negatives between the last two
  float remaining_gain;  // the most that the later tiers can add
};

struct SplitRule {
  bool ordered, discrete;
  float smoothing;
};

// The samples that a split is fitted to.
struct Search {
  const int32_t* samples;
  const uint32_t *weights, *gradients;  // the same array unless the boosting is logit
  const Tier* tiers;
  int n_tiers;
  SplitRule rule;
  std::atomic<float>* best_gain;  // shared by the threads; it only prunes
};

// A row's histograms of the positives and of the negatives, kept from round to round. Haar's bins
// are in order, so that eight can be kept as one and still bound the gain. With sixteen, the bound
// lets so many rows through to the exact search that the whole is slower.
template <bool kHaar>
struct KeptSums {
  static constexpr int kShift = kHaar ? 3 : 0, kKeptBins = kBins >> kShift;
  int32_t of_class[2][kKeptBins];
  int32_t padding[16];  // keeps rows that are summed together apart from 4 KB aliasing
};
inline size_t kept_sum_words(bool haar) {
  return haar ? kWords<KeptSums<true>> : kWords<KeptSums<false>>;
}

// Each class's sums are multiplied by its scale, and then take in the changes of some samples.
struct Screening {
  const int32_t *samples, *changes;
  int ends[3];  // as in a Tier
  float scales[2];
  SplitRule rule;
  float margin;  // a row that falls this far short of the best gain may be given -1
  std::atomic<float>* best_gain;
};

// Boxes as four columns, `stride` apart, each padded to a whole number of runs.
constexpr size_t kBoxRun = 64;
template <class T>
struct BoxColumns {
  T* edges;
  size_t stride, count;

  Box<T> box(size_t i) const {
    return {edges[i], edges[stride + i], edges[2 * stride + i], edges[3 * stride + i]};
  }
  void put(size_t i, Box<T> box) {
    edges[i] = box.x1, edges[stride + i] = box.y1;
    edges[2 * stride + i] = box.x2, edges[3 * stride + i] = box.y2;
  }
};

// Lists the positions of the boxes that one box suppresses, in order, and returns their number.
template <class T>
using FindSuppressed = uint32_t (*)(BoxColumns<T>, Box<T>, OverlapRule<T>, uint32_t* positions);

struct NetworkKernels;  // in networks/kernels.hpp

struct Kernels {
  const char* name;
  void (*scan_tile)(const ScanPlan&, Image, Tile, bool skip, Scratch&, std::vector<Hit>&);
  void (*cut_patch)(Image, Tile, int width, int height, Scratch&, uint8_t* patch);
  // These three take a group of kMostLanes samples, from sample `first` on.
  void (*integrate)(const SampleIntegrals&, const uint8_t* patches, int count, size_t first,
                    Scratch&);
  uint32_t (*test_group)(const SampleIntegrals&, const Node&, size_t first);  // who goes left
  void (*classify)(const SampleIntegrals&, const Model&, int count, int32_t* stages_passed,
                   double* last_sums);
  void (*fill_lbp)(const SampleIntegrals&, const LbpRow* rows, int n_rows, int first_sample,
                   int end_sample, CacheBlock);
  void (*fill_haar)(const SampleIntegrals&, const int16_t* features, int n_features, int n_samples,
                    Scratch&, CacheBlock);
  Split (*search)(const Search&, CacheBlock, const int32_t* rows, int n_rows, Scratch&);
  void (*screen)(const Screening&, CacheBlock, int n_rows, int32_t* kept_sums, float* gains);
  std::tuple<FindSuppressed<float>, FindSuppressed<double>> find_suppressed;
  const NetworkKernels* networks;
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}
namespace neon {
extern const Kernels kKernels;
}

// What this build holds and this processor runs, slowest first.
std::vector<const Kernels*> usable_kernels();

}  // namespace cascade
