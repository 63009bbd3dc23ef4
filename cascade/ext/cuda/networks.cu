// Each layer runs over all levels, or all patches, of a batch in one launch. A map holds four
// channels in each word, so that one instruction multiplies them all.
#include "cuda/networks.hpp"

#include <algorithm>

#include "cuda/frames.hpp"
#include "cuda/lists.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kQuad = 4;
constexpr int kMostSide = 128;          // of a patch
constexpr size_t kLookBytes = 1 << 27;  // of the largest map of the patches that are done at once

int words_for(int channels) { return (channels + kQuad - 1) / kQuad; }

struct Level {
  int64_t number;  // of its first cell, when those of all levels are counted through
  int64_t step;
  int32_t columns, rows, frame;
};

// One pixel of a layer's result, and the input that it comes from.
struct Place {
  int64_t first;  // the input's first pixel
  int32_t width, height, x, y;
};

// The maps of all levels, in which a cell is `side` pixels of the result wide.
struct LevelMaps {
  Span<Level> levels;
  int32_t side;

  __device__ const Level& level_at(int64_t pixel) const {
    return levels.data[part_of(levels, pixel / (side * side))];
  }
  __device__ Place place(int64_t pixel, int stride) const {
    const Level& level = level_at(pixel);
    const int64_t first = level.number * side * side, width = level.columns * side;
    return {first * stride * stride, int32_t(width * stride), level.rows * side * stride,
            int32_t((pixel - first) % width), int32_t((pixel - first) / width)};
  }
  __device__ static int padding(int kernel) { return (kernel - 1) / 2; }
};

struct PatchMaps {
  int32_t side_before, side;

  __device__ Place place(int64_t pixel, int) const {
    const int within = int(pixel % (side * side));
    return {pixel / (side * side) * side_before * side_before, side_before, side_before,
            within % side, within / side};
  }
  __device__ static int padding(int) { return 0; }
};

// A thread for each word of the result.
template <class Maps>
__global__ void __launch_bounds__(kThreads)
    convolve(cascade_layer layer, Maps maps, const int32_t* input, int words, Span<int32_t> out) {
  if (thread_in_grid() >= out.size) return;
  const int quads = layer.outputs / kQuad, output = int(thread_in_grid() % quads) * kQuad;
  const Place at = maps.place(thread_in_grid() / quads, layer.stride);
  const int32_t* weights = reinterpret_cast<const int32_t*>(layer.weights) +
                           output * layer.kernel * layer.kernel * words;
  const int per_output = layer.kernel * layer.kernel * words;
  int32_t sums[kQuad] = {};
  for (int tap = 0; tap < layer.kernel * layer.kernel; ++tap, weights += words) {
    const int x = at.x * layer.stride - Maps::padding(layer.kernel) + tap % layer.kernel;
    const int y = at.y * layer.stride - Maps::padding(layer.kernel) + tap / layer.kernel;
    if (x < 0 || x >= at.width || y < 0 || y >= at.height) continue;
    const int32_t* pixel = input + (at.first + int64_t(y) * at.width + x) * words;
    for (int word = 0; word < words; ++word)
      for (int i = 0; i < kQuad; ++i)
        sums[i] = __dp4a(pixel[word], weights[i * per_output + word], sums[i]);
  }
  int32_t packed = 0;
  for (int i = 0; i < kQuad; ++i) {
    const int64_t sum = sums[i] + layer.biases[output + i];
    packed |= cascade_activation(sum * layer.scales[output + i]) << 8 * i;
  }
  out.data[thread_in_grid()] = packed;
}

// A thread for each pixel of the levels.
__global__ void __launch_bounds__(kThreads)
    sample_levels(const cascade_picture* pictures, LevelMaps maps, int channels,
                  Span<int32_t> out) {
  if (thread_in_grid() >= out.size) return;
  const Level& level = maps.level_at(thread_in_grid());
  const Place at = maps.place(thread_in_grid(), 1);
  const cascade_picture& picture = pictures[level.frame];
  const int32_t taps = cascade_taps_for(level.step, CASCADE_MOST_TAPS);
  int32_t columns[CASCADE_MOST_TAPS], rows[CASCADE_MOST_TAPS];
  cascade_place_level_taps(level.step, taps, at.x, 1, picture.width, columns);
  cascade_place_level_taps(level.step, taps, at.y, 1, picture.height, rows);
  const cascade_sampling how = {1, channels, taps, columns, rows};
  uint8_t pixel[3] = {};
  cascade_sample_row(&picture, &how, pixel);
  out.data[thread_in_grid()] = pixel[0] >> 1 | pixel[1] >> 1 << 8 | pixel[2] >> 1 << 16;
}

// A thread for each cell. A frame's room holds a candidate from each of its cells.
__global__ void __launch_bounds__(kThreads)
    take_candidates(const cascade_picture* pictures, LevelMaps cells, int cell, cascade_layer last,
                    cascade_map input, int least_odds, Lists rooms, int32_t* counts) {
  if (thread_in_grid() >= rooms.total) return;
  const Level& level = cells.level_at(thread_in_grid());
  const Place at = cells.place(thread_in_grid(), last.stride);
  const int64_t pixel = at.first + (int64_t(at.y) * at.width + at.x) * last.stride;
  const uint8_t* corner = input.values + pixel * input.channels;
  if (cascade_output(&last, 0, &input, corner) < least_odds) return;
  cascade_candidate one = cascade_anchor_at(level.step, cell, at.x, at.y);
  cascade_move_anchor(&last, &input, corner, &pictures[level.frame], &one);
  if (one.confidence)
    rooms.all[rooms.lists.data[level.frame].first + atomicAdd(&counts[level.frame], 1)] = one;
}

// As cascade_cut_patch(), with a block for each candidate from the number `first` on.
__global__ void __launch_bounds__(kThreads)
    cut_patches(const cascade_picture* pictures, cascade_refiner refiner, Lists lists, size_t first,
                uint8_t* out) {
  __shared__ int32_t places[2 * kMostSide * CASCADE_MOST_TAPS], taps, sum, deviation;
  const Member own = member_of(lists, first + blockIdx.x);
  const cascade_picture& picture = pictures[own.frame];
  const int side = refiner.side, channels = refiner.channels, count = side * side * channels;
  uint8_t* patch = out + size_t(blockIdx.x) * side * side * kQuad;
  if (threadIdx.x == 0) {
    taps = cascade_place_patch(&refiner, &picture, own.list[own.index].edges, places);
    sum = deviation = 0;
  }
  __syncthreads();
  const auto each_own_value = [&](auto use) {
    for (int i = threadIdx.x; i < side * side; i += kThreads)
      for (int channel = 0; channel < channels; ++channel) use(patch[i * kQuad + channel]);
  };
  for (int i = threadIdx.x; i < side * side; i += kThreads) {
    const cascade_sampling how = {1, channels, taps, places + i % side * taps,
                                  places + (side + i / side) * taps};
    reinterpret_cast<int32_t*>(patch)[i] = 0;
    cascade_sample_row(&picture, &how, patch + i * kQuad);
  }
  int32_t own_sum = 0, own_deviation = 0;
  each_own_value([&](uint8_t value) { own_sum += value; });
  atomicAdd(&sum, own_sum);
  __syncthreads();
  const int32_t mean = sum / count;
  each_own_value(
      [&](uint8_t value) { own_deviation += value < mean ? mean - value : value - mean; });
  atomicAdd(&deviation, own_deviation);
  __syncthreads();
  const int32_t gain = cascade_gain_for(deviation, count);
  each_own_value([&](uint8_t& value) { value = cascade_normalised(value, mean, gain); });
}

__global__ void __launch_bounds__(kThreads)
    judge_patches(const cascade_picture* pictures, cascade_refiner refiner, Lists lists,
                  size_t first, size_t count, cascade_map input) {
  if (thread_in_grid() >= count) return;
  const Member own = member_of(lists, first + thread_in_grid());
  input.values += thread_in_grid() * input.width * input.width * input.channels;
  cascade_judge(&refiner, &input, &pictures[own.frame], &own.list[own.index]);
}

// A layer's input or result.
struct Map {
  Buffer<int32_t> values;
  int words;

  cascade_map of_width(int width) const {
    return {reinterpret_cast<uint8_t*>(values.data), width, words * kQuad};
  }
};

template <class Maps>
Map convolved(const Stream& stream, const cascade_layer& layer, Maps maps, const Map& input,
              size_t n_pixels) {
  const int words = layer.outputs / kQuad;
  const auto out = stream.allocate<int32_t>(n_pixels * words);
  launch(stream, convolve<Maps>, blocks_for(out.size, kThreads), kThreads, layer, maps,
         input.values.data, input.words, out.span());
  return {out, words};
}

std::vector<cascade_picture> pictures_of(const std::vector<Pixels>& frames) {
  std::vector<cascade_picture> pictures;
  for (const Pixels& frame : frames) pictures.push_back(picture_of(frame));
  return pictures;
}

}  // namespace

Layers::Layers(const Stream& stream, const std::vector<cascade_layer>& on_host, int channels) {
  for (const cascade_layer& layer : on_host) {
    const int taps = layer.kernel * layer.kernel, inputs = words_for(channels) * kQuad;
    const int outputs = words_for(layer.outputs) * kQuad;
    // The biases, the scales, and the weights.
    std::vector<int32_t> numbers(size_t(outputs) * (2 + taps * inputs / kQuad));
    std::copy_n(layer.biases, layer.outputs, numbers.data());
    std::copy_n(layer.scales, layer.outputs, numbers.data() + outputs);
    int8_t* weights = reinterpret_cast<int8_t*>(numbers.data() + 2 * outputs);
    for (int row = 0; row < layer.outputs * taps; ++row)
      std::copy_n(layer.weights + row * channels, channels, weights + row * inputs);
    const auto sent = stream.upload(numbers);
    numbers_.push_back(sent.owner);
    layers_.push_back({layer.kernel, layer.stride, outputs,
                       reinterpret_cast<const int8_t*>(sent.data + 2 * outputs), sent.data,
                       sent.data + outputs});
    channels = layer.outputs;
  }
  table_ = stream.upload(layers_);
}

Candidates Proposer::propose(const std::vector<Pixels>& frames,
                             const std::vector<std::pair<int, int>>& sizes) const {
  require(sizes.size() == frames.size(), "each frame needs its sizes");
  const std::vector<cascade_layer>& layers = layers_.all();
  const cascade_proposer model{channels_, 0, 0, least_odds_, int32_t(layers.size()), layers.data()};
  const std::vector<cascade_picture> pictures = pictures_of(frames);
  std::vector<Level> levels;
  std::vector<List> rooms;
  int64_t n_cells = 0;
  cascade_level level = {};
  for (size_t frame = 0; frame < frames.size(); ++frame) {
    const auto [least, largest] = sizes[frame];
    require(least >= CASCADE_LEAST_SIZE && least < 1 << 22, "the least size is out of range");
    const int64_t first = n_cells;
    for (int number = 0; const int64_t step = cascade_level_step(least, largest, number);
         ++number) {
      cascade_open_level(&level, &model, &pictures[frame], step, nullptr);
      levels.push_back({n_cells, step, level.columns, level.rows, int32_t(frame)});
      n_cells += int64_t(level.columns) * level.rows;
    }
    require(n_cells - first <= INT32_MAX, "the picture is too large");
    rooms.push_back({first, first, int32_t(n_cells - first)});
  }
  const auto sent_pictures = stream_.upload(pictures);
  const auto sent_levels = stream_.upload(levels);
  const auto sent_rooms = stream_.upload(rooms);
  LevelMaps maps{sent_levels.span(), level.cell};
  Map map{stream_.allocate<int32_t>(n_cells * maps.side * maps.side), 1};
  launch(stream_, sample_levels, blocks_for(map.values.size, kThreads), kThreads,
         sent_pictures.data, maps, channels_, map.values.span());
  for (size_t i = 0; i + 1 < layers.size(); ++i) {
    maps.side /= layers[i].stride;
    map = convolved(stream_, layers[i], maps, map, n_cells * maps.side * maps.side);
  }
  const auto found = stream_.allocate<cascade_candidate>(n_cells);
  const auto counts = zeros(stream_, frames.size());
  launch(stream_, take_candidates, blocks_for(n_cells, kThreads), kThreads, sent_pictures.data,
         LevelMaps{maps.levels, 1}, level.cell, layers.back(), map.of_width(0), least_odds_,
         Lists{found.data, sent_rooms.span(), found.size}, counts.data);
  return {stream_, found, rooms, counts};
}

Refiner::Refiner(const Stream& stream, const std::vector<cascade_layer>& layers,
                 cascade_refiner settings)
    : stream_(stream), layers_(stream, layers, settings.channels), model_(settings) {
  require(model_.side <= kMostSide && model_.taps <= CASCADE_MOST_TAPS, "the patch is too large");
  model_.n_layers = int32_t(layers.size()), model_.layers = layers_.on_device();
}

void Refiner::look(const cascade_picture* pictures, Lists lists, size_t first, size_t count) const {
  int side = model_.side;
  Map map{stream_.allocate<int32_t>(count * side * side), 1};
  launch(stream_, cut_patches, unsigned(count), kThreads, pictures, model_, lists, first,
         map.of_width(side).values);
  for (int i = 0; i + 1 < model_.n_layers; ++i) {
    const PatchMaps maps{side, cascade_side_after(&layers_.all()[i], side)};
    side = maps.side;
    map = convolved(stream_, layers_.all()[i], maps, map, count * side * side);
  }
  launch(stream_, judge_patches, blocks_for(count, kThreads), kThreads, pictures, model_, lists,
         first, count, map.of_width(side));
}

std::vector<std::vector<cascade_candidate>> Refiner::refine(const std::vector<Pixels>& frames,
                                                            const Candidates& given) const {
  require(given.n_frames() == frames.size(), "each frame needs its candidates");
  const auto pictures = stream_.upload(pictures_of(frames));
  cascade_refiner on_host = model_;
  on_host.layers = layers_.all().data();
  const size_t at_once = kLookBytes / cascade_largest_map(&on_host);
  Candidates candidates = given.thinned();
  for (int number = 1; number <= model_.looks; ++number) {
    const Lists lists = candidates.on_device();
    for (size_t first = 0; first < lists.total; first += at_once)
      look(pictures.data, lists, first, lesser(at_once, lists.total - first));
    candidates = candidates.merged(cascade_overlap_after(&model_, number));
  }
  return candidates.scored(model_).fetch();
}

}  // namespace cascade::gpu
