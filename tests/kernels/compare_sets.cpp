// Runs every kernel of the instruction set OTHER and of the baseline on the same random work.
// It needs no Python, so it runs under an emulator.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "cpu/kernels.hpp"
#include "cpu/networks/kernels.hpp"

using namespace cascade;

namespace {

std::mt19937 generator(1);
const Kernels* const kSets[] = {&baseline::kKernels, &OTHER::kKernels};
size_t total_hits = 0;

int between(int least, int most) { return least + int(generator() % unsigned(most - least + 1)); }
float real(float size) { return size * between(-1000, 1000) / 1000; }

void expect(bool same, const char* what) {
  if (same) return;
  std::printf("%s differs\n", what);
  std::exit(1);
}

Feature random_feature(bool haar, bool tilted, int side) {
  Feature feature{};
  feature.tilted = tilted && between(0, 1);
  for (int r = 0; r < (haar ? between(2, 3) : 1); ++r) {
    const int w = between(1, side / 3), h = between(1, side / 3);
    feature.rects[r] = haar ? Rect{between(h, side - w), between(0, side - w - h), w, h}
                            : Rect{between(0, side - 3 * w), between(0, side - 3 * h), w, h};
    feature.weights[r] = haar ? float(r ? 2 : -2) : 0;
  }
  return feature;
}

void compare_scans(bool haar, bool tilted, int side) {
  std::vector<Stage> stages;
  std::vector<Tree> trees;
  std::vector<Node> nodes;
  std::vector<float> leaves;
  // The survivors are packed before the long stages, of which the last has only stumps.
  for (int n_trees : {2, 5, 14, 60, 61}) {
    stages.push_back({int32_t(trees.size()), n_trees, n_trees < 60 ? -0.4f : -2});
    for (int t = 0; t < n_trees; ++t) {
      const int n_nodes = n_trees == 61 ? 1 : between(1, 2);
      trees.push_back({int32_t(nodes.size()), n_nodes, int32_t(leaves.size())});
      for (int n = 0; n < n_nodes; ++n) {
        Node node{random_feature(haar, tilted, side),
                  -n,
                  n + 1 < n_nodes ? n + 1 : -n_nodes,
                  real(0.05f),
                  {}};
        for (uint32_t& word : node.subset) word = uint32_t(generator());
        nodes.push_back(node);
      }
      for (int leaf = 0; leaf <= n_nodes; ++leaf) leaves.push_back(real(1));
    }
  }
  const ScanPlan plan({side, side, int(stages.size()), haar, tilted, stages.data(), trees.data(),
                       nodes.data(), leaves.data()});
  const int width = between(side, 700), height = between(side, 150);
  std::vector<uint8_t> pixels(size_t(width) * height);
  for (uint8_t& pixel : pixels) pixel = uint8_t(generator());
  for (int shrink : {1, 2, 5, 13}) {
    const int w = std::max(side, width * 10 / (shrink * 11)), h = std::max(side, height / shrink),
              step = between(1, 2);
    const Tile tile{0, w, h, 0, 0, (w - side) / step + 1, (h - side) / step + 1, step};
    std::vector<std::vector<double>> found(2);
    std::vector<uint8_t> levels[2];
    for (int set = 0; set < 2; ++set) {
      Scratch scratch;
      std::vector<Hit> hits;
      kSets[set]->scan_tile(plan, {pixels.data(), width, height}, tile, shrink != 2, scratch, hits);
      found[set].assign(size_t(w) * h, 1e9);
      for (const Hit& hit : hits) found[set][size_t(hit.y) * w + hit.x] = hit.score;
      total_hits += hits.size();
      levels[set].resize(size_t(w) * h);
      kSets[set]->cut_patch({pixels.data(), width, height}, tile, w, h, scratch,
                            levels[set].data());
    }
    expect(levels[0] == levels[1], "the resize");
    expect(found[0] == found[1], "the scan");
  }
}

void compare_training(bool haar, bool narrow) {
  constexpr int kSide = 12, kFeatures = 37, kSamples = 150, kStride = 160;
  std::vector<uint32_t> sums(2 * (kSide + 1) * (kSide + 1) * kStride), weights(kSamples);
  std::vector<float> norms(kStride);
  std::vector<int32_t> all(kSamples);
  for (uint32_t& sum : sums)
    sum = narrow ? uint32_t(generator()) & 0x0fff0fff : uint32_t(generator()) >> 10;
  for (float& norm : norms) norm = 1e-3f + real(5e-4f);
  for (int i = 0; i < kSamples; ++i) all[i] = i, weights[i] = between(1, 5000000);
  std::vector<int16_t> rows;
  for (int f = 0; f < kFeatures; ++f) {
    const Feature feature = random_feature(haar, haar, kSide);
    for (int r = 0; r < 3; ++r)
      for (int number : {feature.rects[r].x, feature.rects[r].y, feature.rects[r].width,
                         feature.rects[r].height, int(feature.weights[r])})
        rows.push_back(int16_t(number));
    rows.push_back(int16_t(feature.tilted));
  }
  const SampleIntegrals integrals{sums.data(), norms.data(), kStride, kSide,
                                  kSide,       haar,         haar,    narrow};
  std::vector<LbpRow> cells;
  for (int f = 0; f < kFeatures; ++f)
    cells.push_back({feature_of_row(&rows[f * kFeatureRowLength]).rects[0], f});
  const SplitRule rule{haar, false, 0.05f};
  std::vector<uint8_t> codes[2];
  Split splits[2];
  float estimates[2];
  for (int set = 0; set < 2; ++set) {
    Scratch scratch;
    std::vector<float> ranges(2 * kFeatures);
    codes[set].resize(kFeatures * kStride);
    const CacheBlock block{codes[set].data(), ranges.data(), kStride};
    if (haar)
      kSets[set]->fill_haar(integrals, rows.data(), kFeatures, kSamples, scratch, block);
    else
      kSets[set]->fill_lbp(integrals, cells.data(), kFeatures, 0, kSamples, block);
    std::atomic<float> best{-1};
    const Tier tier{{0, 70, kSamples}, 0};
    splits[set] =
        kSets[set]->search({all.data(), weights.data(), weights.data(), &tier, 1, rule, &best},
                           block, all.data(), kFeatures, scratch);
    std::vector<int32_t> kept(kFeatures * kept_sum_words(haar));
    std::vector<float> gains(kFeatures);
    const std::vector<int32_t> changes(weights.begin(), weights.end());
    best = -1;
    kSets[set]->screen({all.data(), changes.data(), {0, 70, kSamples}, {0, 0}, rule, 0, &best},
                       block, kFeatures, kept.data(), gains.data());
    estimates[set] = gains[splits[set].row];
  }
  // Haar's estimate is an upper bound, but for a float's last digits.
  const float gain = splits[0].gain;
  expect(haar ? estimates[0] > gain * (1 - 1e-6f) : estimates[0] == gain, "the estimate");
  expect(estimates[0] == estimates[1], "the screening");
  for (int f = 0; f < kFeatures; ++f)
    expect(!std::memcmp(&codes[0][f * kStride], &codes[1][f * kStride], kSamples),
           "the value cache");
  expect(splits[0].gain > 0 && !std::memcmp(splits, splits + 1, sizeof(Split)), "the split");
}

template <class T>
void compare_overlaps() {
  std::vector<T> edges(4 * 3 * kBoxRun);
  BoxColumns<T> columns{edges.data(), 3 * kBoxRun, size_t(between(100, 3 * kBoxRun))};
  for (size_t i = 0; i < columns.stride; ++i)
    columns.put(i, {T(between(0, 9)), T(between(0, 9)), T(between(10, 19)), T(between(10, 19))});
  std::vector<uint32_t> positions[2];
  for (int set = 0; set < 2; ++set) {
    const auto find = std::get<FindSuppressed<T>>(kSets[set]->find_suppressed);
    positions[set].resize(columns.count);
    positions[set].resize(find(columns, {4, 4, 14, 14}, {T(0.5), 0}, positions[set].data()));
  }
  expect(!positions[0].empty() && positions[0] == positions[1], "the overlaps");
}

template <class T>
std::vector<T> random_numbers(int count, int least, int most, T unit = 1) {
  std::vector<T> numbers(count);
  for (T& number : numbers) number = T(between(least, most) * unit);
  return numbers;
}

void compare_networks() {
  const int rows = 2 * between(1, 20), terms = between(1, 30), columns = 16 * between(1, 3);
  const int count = rows * columns;
  const auto left = random_numbers<uint8_t>(9000, 0, 127);
  const auto starts = random_numbers<int32_t>(rows, 0, 900, 4);
  const auto offsets = random_numbers<int32_t>(terms, 0, 900, 4);
  const auto right = random_numbers<int32_t>(terms * columns, -120, 120, 0x10003);
  const auto places = random_numbers<int32_t>(rows, 0, rows - 1, columns);
  const auto factors = random_numbers<float>(3 * columns, -999, 999, 3e-6f);
  const auto shifts = random_numbers<float>(count, -999, 999, 0.07f);
  std::vector<unsigned char> results[2];
  for (int set = 0; set < 2; ++set) {
    const NetworkKernels& kernels = *kSets[set]->networks;
    const auto keep = [&](const auto& values) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
      results[set].insert(results[set].end(), bytes, bytes + values.size() * sizeof values[0]);
    };
    std::vector<int32_t> sums(count), gradients(count), pairs(count);
    std::vector<float> totals(3 * columns), floats(count);
    std::vector<int16_t> shorts(count);
    std::vector<uint8_t> bytes(count + 20 * 20 * 3);
    Product product{left.data(), starts.data(), offsets.data(), right.data(),
                    rows,        terms,         columns,        sums.data()};
    kernels.multiply_bytes(product), keep(sums);
    product.result = gradients.data(), product.result_rows = places.data();
    kernels.multiply_shorts(product), keep(gradients);
    const Normalised layer{sums.data(),   rows,           columns,
                           places.data(), factors.data(), shifts.data()};
    kernels.moments(sums.data(), rows, columns, totals.data()), keep(totals);
    kernels.activate(layer, bytes.data()), keep(bytes);
    kernels.gradient_moments(layer, gradients.data(), totals.data()), keep(totals);
    kernels.sum_gradients(layer, gradients.data(), factors.data(), shorts.data()), keep(shorts);
    kernels.pair_shorts(shorts.data(), count / 2, pairs.data()), keep(pairs);
    kernels.add_scaled(sums.data(), 0.37f, count, floats.data()), keep(floats);
    kernels.multiply_floats(shifts.data(), 3, 1, factors.data(), rows, 3, columns, floats.data());
    keep(floats);
    const Warp warp{left.data(),
                    50,
                    60,
                    3,
                    127,
                    {-3, 9},
                    {1.3f, 0.4f},
                    {-0.2f, 2.1f},
                    {{0.9f, 0.2f}, {0, 1.1f, 0, 9}}};
    kernels.warp(warp, {1, 2, 20, 19}, 20, bytes.data()), keep(bytes);
    std::vector<int32_t> scales(columns, 9000), weights(right);
    scales.resize(2 * columns, (127 << 22) / 9000 + 1), weights.resize(6 * columns);
    const cascade_layer packed{
        2, 1, columns, (const int8_t*)weights.data(), sums.data(), scales.data()};
    const cascade_map map{const_cast<uint8_t*>(left.data()), 30, 5};
    kernels.convolve(&packed, &map, rows / 2, 2, bytes.data()), keep(bytes);
  }
  expect(results[0] == results[1], "a network's kernel");
}

}  // namespace

int main() {
  for (int round = 0; round < 6; ++round) {
    compare_scans(false, false, between(3, 45));
    compare_scans(false, false, 90);
    compare_scans(true, round % 2, between(6, 30));
    compare_training(false, round % 2);
    compare_training(true, false);
    compare_networks();
    compare_overlaps<float>();
    compare_overlaps<double>();
  }
  expect(total_hits > 10000, "the number of hits");
  std::printf("%s equals the baseline\n", kSets[1]->name);
}
