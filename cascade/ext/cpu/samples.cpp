#include "cpu/samples.hpp"

#include <tuple>

#include "core/window.hpp"
#include "cpu/parallel.hpp"

namespace cascade {
namespace {

using Patches = Array<const uint8_t, 3>;

// Without its memory.
SampleIntegrals integrals_for(const Patches& patches, bool haar, bool tilted, size_t stride) {
  const int height = int(patches.shape(1)), width = int(patches.shape(2));
  const bool narrow = !haar && (width / 3) * (height / 3) <= kNarrowCellArea;
  return {nullptr, nullptr, stride, width, height, haar, tilted, narrow};
}

size_t bytes_of(const SampleIntegrals& all) {
  return all.offset(all.tilted, 0, all.height + 1) * (all.narrow ? 2 : 4);
}

// Calls work(first sample, how many, their patches, scratch) for each group of samples.
template <class Work>
void for_each_group(const Patches& patches, int threads, Work work) {
  const size_t count = patches.shape(0), area = patches.shape(1) * patches.shape(2);
  std::vector<Scratch> scratch(threads);
  const size_t size = range_size(count, threads, kMostLanes, 512);
  parallel_ranges(count, size, threads, [&](size_t first, size_t end, int worker) {
    for (; first < end; first += kMostLanes)
      work(first, int(std::min<size_t>(kMostLanes, end - first)), patches.data() + first * area,
           scratch[worker]);
  });
}

nb::tuple classify(const ModelArrays& arrays, Patches patches, int threads) {
  const Model& model = arrays.model;
  require(int(patches.shape(1)) == model.height && int(patches.shape(2)) == model.width,
          "the patches must have the window's size");
  const size_t count = patches.shape(0);
  std::vector<int32_t> passed(count);
  std::vector<double> sums(count);
  for_each_group(patches, threads, [&](size_t first, int n, const uint8_t* own, Scratch& scratch) {
    SampleIntegrals group = integrals_for(patches, model.haar, model.tilted, kMostLanes);
    group.sums = scratch.integrals.reserve<uint8_t>(bytes_of(group));
    group.norms = scratch.values.reserve<float>(kMostLanes);
    kernels().integrate(group, own, n, 0, scratch);
    kernels().classify(group, model, n, &passed[first], &sums[first]);
  });
  return nb::make_tuple(to_numpy(std::move(passed), {count}), to_numpy(std::move(sums), {count}));
}

}  // namespace

Samples::Samples(const Patches& patches, bool haar, bool tilted, const nb::callable& allocate,
                 int threads) {
  // An odd number of groups keeps the points of a sample in different cache sets.
  const size_t stride = ((patches.shape(0) + kMostLanes - 1) / kMostLanes | 1) * kMostLanes;
  integrals_ = integrals_for(patches, haar, tilted, stride);
  sums_ = nb::cast<Array<uint8_t>>(allocate(bytes_of(integrals_)));
  require(sums_.size() >= bytes_of(integrals_), "the memory does not hold the integrals");
  integrals_.sums = sums_.data();
  integrals_.norms = norms_.reserve<float>(stride);
  for_each_group(patches, threads, [&](size_t first, int n, const uint8_t* own, Scratch& scratch) {
    kernels().integrate(integrals_, own, n, first, scratch);
  });
}

void Samples::fill(Block& block, size_t n_samples, int threads) const {
  const size_t n_rows = block.n_rows(), stride = block.codes.shape(1);
  require(block.features.shape(1) == kFeatureRowLength && block.codes.shape(0) == n_rows,
          "there must be a row of codes per feature");
  require(stride >= n_samples && stride % kMostLanes == 0, "the rows do not fit the samples");
  block.ranges.resize(2 * n_rows);
  if (integrals_.haar) {
    std::vector<Scratch> scratch(threads);
    const size_t size = range_size(n_rows, threads, 8, 128);
    parallel_ranges(n_rows, size, threads, [&](size_t first, size_t end, int worker) {
      kernels().fill_haar(integrals_, block.feature(first), int(end - first), int(n_samples),
                          scratch[worker], block.rows_from(first));
    });
    return;
  }
  // Features on the same four rows of the integrals go together, and a task's samples are few
  // enough for those rows to stay in L2.
  std::vector<LbpRow> rows(n_rows);
  for (size_t f = 0; f < n_rows; ++f)
    rows[f] = {feature_of_row(block.feature(f)).rects[0], int32_t(f)};
  std::stable_sort(rows.begin(), rows.end(), [](const LbpRow& a, const LbpRow& b) {
    return std::tie(a.cell.y, a.cell.height) < std::tie(b.cell.y, b.cell.height);
  });
  static constexpr size_t kSamples = 2048, kFeatures = 256;
  const size_t n_chunks = (n_samples + kSamples - 1) / kSamples;
  parallel_for(n_chunks * ((n_rows + kFeatures - 1) / kFeatures), threads, [&](size_t task, int) {
    const size_t feature = task / n_chunks * kFeatures, sample = task % n_chunks * kSamples;
    kernels().fill_lbp(integrals_, &rows[feature], int(std::min(kFeatures, n_rows - feature)),
                       int(sample), int(std::min(sample + kSamples, n_samples)),
                       block.rows_from(0));
  });
}

void bind_samples(nb::module_& module) {
  module.def("classify", classify);
  module.attr("NARROW_CELL_AREA") = kNarrowCellArea;
}

}  // namespace cascade
