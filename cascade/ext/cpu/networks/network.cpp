#include "cpu/networks/network.hpp"

#include <cmath>
#include <cstring>

#include "cpu/bindings.hpp"
#include "cpu/parallel.hpp"

namespace cascade {
namespace {

constexpr float kNormMemory = 0.95f;  // of the running means and deviations, from step to step
constexpr int kTermsAtOnce = 256;     // of a filter's gradient; they stay in the first cache
static_assert(kTermsAtOnce <= kMostGradientTerms);

// The offsets of a square of places in each of `count` maps.
std::vector<int32_t> grid(int count, int map_size, int side, int first, int row_step, int step) {
  std::vector<int32_t> offsets;
  for (int map = 0; map < count; ++map)
    for (int y = 0; y < side; ++y)
      for (int x = 0; x < side; ++x)
        offsets.push_back(map * map_size + first + y * row_step + x * step);
  return offsets;
}

std::vector<int32_t> runs(int count, int run_step, int length, int step) {
  std::vector<int32_t> offsets;
  for (int run = 0; run < count; ++run)
    for (int i = 0; i < length; ++i) offsets.push_back(run * run_step + i * step);
  return offsets;
}

// To the nearest, as NumPy's rint: the sum has no bits left for a fraction.
int rounded(float value) { return int(value + 12582912.f - 12582912.f); }

}  // namespace

Network::Network(const std::vector<LayerWeights>& weights, int side, int channels, bool dense,
                 int batch)
    : shard_size_(batch / kShards), shards_(kShards) {
  require(batch > 0 && batch % (2 * kShards) == 0, "a batch must be a multiple of 16");
  require(side <= kMostPatchSide && weights.size() >= 2, "the patch or the layers do not fit");
  for (const LayerWeights& given : weights) {
    Layer& l = layers_.emplace_back();
    static_cast<LayerWeights&>(l) = given;
    l.side = side, l.channels = channels, l.padding = dense ? (l.kernel - 1) / 2 : 0;
    l.padded_side = dense ? side + l.kernel - 1 : side;
    const int reach = std::min(l.kernel, l.padded_side - l.kernel + 1);  // kernels over one input
    require(l.kernel > 0 && l.kernel <= l.padded_side && l.stride > 0 && l.outputs % kBlock == 0 &&
                l.outputs > 0 && l.outputs <= 1024 &&
                reach * reach * l.outputs <= 2 * kMostGradientTerms,
            "a layer does not fit its input");
    l.result_side = (l.padded_side - l.kernel) / l.stride + 1;
    const int row = l.padded_side * channels, run = l.kernel * channels;
    l.map_size = l.padded_side * row;
    l.corners =
        grid(shard_size_, l.map_size, l.result_side, 0, l.stride * row, l.stride * channels);
    l.places = grid(shard_size_, l.map_size, side, l.padding * (row + channels), row, channels);
    l.quads = runs(l.kernel, row, (run + 3) / 4, 4);
    l.inputs = runs(l.kernel, 4 * row, run, 4);
    for (size_t i = 0; i < l.corners.size() / 2; ++i) l.paired_corners.push_back(4 * l.corners[i]);
    l.gradient_rows = runs(1, 0, int(l.corners.size()), 2 * l.outputs);
    l.gradient_terms = runs(1, 0, l.outputs / 2, 4);
    l.rounded.resize(l.quads.size() * l.outputs);
    l.transposed.resize(l.inputs.size() * l.outputs / 2);
    for (auto* each : {&l.steps, &l.means, &l.deviations, &l.factors, &l.shifts})
      each->resize(l.outputs);
    l.norm_gradients.resize(2 * l.outputs);
    round_filters(layers_.size() - 1);

    const size_t n_inputs = size_t(shard_size_) * l.map_size, n_sums = l.corners.size() * l.outputs;
    const auto grow = [](auto& vector, size_t size) {
      vector.resize(std::max(vector.size(), size));
    };
    for (Shard& shard : shards_) {
      Part& part = shard.parts.emplace_back();
      part.input.resize(n_inputs + 4), part.sums.resize(n_sums), part.totals.resize(3 * l.outputs);
      part.input_gradients.resize(layers_.size() > 1 ? n_inputs : 0);
      part.filter_gradients.resize(l.inputs.size() * l.outputs);
      grow(shard.patch, layers_[0].map_size), grow(shard.gradients, n_sums);
      grow(shard.paired_inputs, n_inputs / 2), grow(shard.paired_gradients, n_sums / 2);
      grow(shard.products, part.filter_gradients.size());
      shard.outputs.resize(n_sums), shard.output_gradients.resize(n_sums);
    }
    side = l.result_side, channels = l.outputs;
  }
}

void Network::round_filters(size_t number) {
  Layer& l = layers_[number];
  const int run = l.kernel * l.channels, quads = (run + 3) / 4, outputs = l.outputs;
  std::vector<float> ranges(outputs, kLeastWeightRange), inverses(outputs);
  for (int input = 0; input < l.kernel * run; ++input)
    for (int o = 0; o < outputs; ++o)
      ranges[o] = std::max(ranges[o], std::fabs(l.filters[input * outputs + o]));
  for (int o = 0; o < outputs; ++o) l.steps[o] = ranges[o] / 127, inverses[o] = 127 / ranges[o];
  std::fill(l.rounded.begin(), l.rounded.end(), 0);
  std::vector<uint32_t> whole(outputs);
  for (int y = 0; y < l.kernel; ++y)
    for (int i = 0; i < run; ++i) {
      const float* filters = l.filters + (y * run + i) * outputs;
      int32_t* words = &l.rounded[(y * quads + i / 4) * outputs];
      for (int o = 0; o < outputs; ++o) whole[o] = rounded(filters[o] * inverses[o]);
      for (int o = 0; o < outputs; ++o) words[o] |= (whole[o] & 0xff) << i % 4 * 8;
      for (int o = 0; o < outputs; o += 2)
        l.transposed[(y * outputs + o) / 2 * run + i] = (whole[o] & 0xffff) | whole[o + 1] << 16;
    }
}

void Network::forward_and_backward(const DrawPatch& draw, const JudgeOutputs& loss, int threads) {
  const size_t last = layers_.size() - 1;
  for (size_t layer = 0; layer <= last; ++layer) {
    parallel_for(kShards, threads, [&](size_t number, int) {
      Shard& shard = shards_[number];
      if (layer == 0) take_patches(draw, shard, int(number) * shard_size_);
      forward(layer, shard);
      if (layer == last) judge(loss, shard, int(number) * shard_size_), backward(layer, shard);
    });
    layer == last ? sum_norm_gradients(layer) : set_normalisation(layer);
  }
  for (size_t layer = last; layer-- > 0;) {
    sum_norm_gradients(layer);
    parallel_for(kShards, threads, [&](size_t number, int) {
      through_normalisation(layer, shards_[number]);
      backward(layer, shards_[number]);
    });
  }
}

Normalised Network::normalised(size_t number, const Shard& shard) const {
  const Layer& l = layers_[number];
  return {shard.parts[number].sums.data(),   int(l.corners.size()), l.outputs,
          layers_[number + 1].places.data(), l.factors.data(),      l.shifts.data()};
}

void Network::take_patches(const DrawPatch& draw, Shard& shard, int first_example) const {
  const Layer& l = layers_[0];
  const int row_bytes = l.side * l.channels;
  for (int example = 0; example < shard_size_; ++example) {
    draw(first_example + example, shard.patch.data());
    for (int y = 0; y < l.side; ++y)
      std::memcpy(&shard.parts[0].input[l.places[(example * l.side + y) * l.side]],
                  &shard.patch[y * row_bytes], row_bytes);
  }
}

void Network::forward(size_t number, Shard& shard) const {
  const NetworkKernels& fast = *kernels().networks;
  const Layer& l = layers_[number];
  Part& part = shard.parts[number];
  const int n_places = int(l.corners.size());
  if (number) fast.activate(normalised(number - 1, shard), part.input.data());
  fast.multiply_bytes({part.input.data(), l.corners.data(), l.quads.data(), l.rounded.data(),
                       n_places, int(l.quads.size()), l.outputs, part.sums.data()});
  fast.moments(part.sums.data(), n_places, l.outputs, part.totals.data());
}

void Network::set_normalisation(size_t number) {
  Layer& l = layers_[number];
  const double count = double(kShards * l.corners.size());
  float *gains = l.norms, *biases = gains + l.outputs;
  float *kept_means = biases + l.outputs, *kept_deviations = kept_means + l.outputs;
  for (int o = 0; o < l.outputs; ++o) {
    double sum = 0, squares = 0;
    for (const Shard& shard : shards_)
      sum += shard.parts[number].totals[o], squares += shard.parts[number].totals[l.outputs + o];
    const double mean = sum / count;
    l.means[o] = float(mean);
    l.deviations[o] = float(std::sqrt(std::max(squares / count - mean * mean, 0.) + 1));
    l.factors[o] = kActivationUnit * gains[o] / l.deviations[o];
    l.shifts[o] = kActivationUnit * biases[o] - l.factors[o] * l.means[o];
    const float memory = kept_deviations[o] > 0 ? kNormMemory : 0;
    kept_means[o] = memory * kept_means[o] + (1 - memory) * l.means[o] * l.steps[o];
    kept_deviations[o] = memory * kept_deviations[o] + (1 - memory) * l.deviations[o] * l.steps[o];
  }
}

// The last layer has no normalisation, so its sums' gradients come straight from the loss.
void Network::judge(const JudgeOutputs& loss, Shard& shard, int first_example) const {
  const Layer& l = layers_.back();
  Part& part = shard.parts.back();
  const int outputs = l.outputs, count = int(part.sums.size()), per_example = count / shard_size_;
  float *values = shard.outputs.data(), *gradients = shard.output_gradients.data();
  std::vector<float> units(outputs), totals(outputs), largest(outputs);
  for (int o = 0; o < outputs; ++o) units[o] = l.steps[o] / kActivationUnit;
  for (int at = 0; at < count; at += outputs)
    for (int o = 0; o < outputs; ++o)
      values[at + o] = float(part.sums[at + o]) * units[o] + l.norms[outputs + o];
  std::fill(gradients, gradients + count, 0.f);
  for (int example = 0; example < shard_size_; ++example)
    loss(first_example + example, values + example * per_example,
         gradients + example * per_example);
  for (int at = 0; at < count; at += outputs)
    for (int o = 0; o < outputs; ++o) {
      totals[o] += gradients[at + o];
      largest[o] = std::max(largest[o], std::fabs(gradients[at + o] *= units[o]));
    }
  std::copy(totals.begin(), totals.end(), part.totals.begin());
  part.gradient_unit =
      std::max(*std::max_element(largest.begin(), largest.end()), 1e-20f) / kMostGradient;
  const float scale = 1 / part.gradient_unit;
  for (int i = 0; i < count; ++i) shard.gradients[i] = int16_t(rounded(gradients[i] * scale));
}

void Network::sum_norm_gradients(size_t number) {
  Layer& l = layers_[number];
  const bool is_last = number + 1 == layers_.size();
  for (int o = 0; o < l.outputs; ++o) {
    double plain = 0, times_sums = 0;
    for (const Shard& shard : shards_) {
      const double unit = is_last ? 1 : kActivationUnit * shard.parts[number + 1].gradient_unit;
      plain += unit * shard.parts[number].totals[o];
      times_sums += unit * shard.parts[number].totals[l.outputs + o];
    }
    l.norm_gradients[o] = is_last ? 0 : float((times_sums - l.means[o] * plain) / l.deviations[o]);
    l.norm_gradients[l.outputs + o] = float(plain);
  }
}

void Network::through_normalisation(size_t number, Shard& shard) const {
  constexpr float kMostDeviations = 6;  // from the mean; a gradient beyond that may be cut
  const Layer& l = layers_[number];
  Part &part = shard.parts[number], &next = shard.parts[number + 1];
  const int outputs = l.outputs;
  const float share = 1 / (kActivationUnit * float(kShards * l.corners.size()));
  std::vector<float> terms(3 * outputs);
  float largest = 1e-20f;
  for (int o = 0; o < outputs; ++o) {
    const float slope = l.factors[o] * l.norm_gradients[o] * share;
    const float mean = l.factors[o] * l.norm_gradients[outputs + o] * share;
    terms[o] = l.factors[o] * next.gradient_unit;
    terms[outputs + o] = -slope / l.deviations[o];
    terms[2 * outputs + o] = slope / l.deviations[o] * l.means[o] - mean;
    largest = std::max(largest, std::fabs(terms[o]) * part.totals[2 * outputs + o] +
                                    kMostDeviations * std::fabs(slope) + std::fabs(mean));
  }
  part.gradient_unit = largest / kMostGradient;
  for (float& term : terms) term /= part.gradient_unit;
  kernels().networks->sum_gradients(normalised(number, shard), next.input_gradients.data(),
                                    terms.data(), shard.gradients.data());
}

void Network::backward(size_t number, Shard& shard) const {
  const NetworkKernels& fast = *kernels().networks;
  const Layer& l = layers_[number];
  Part& part = shard.parts[number];
  const int n_places = int(l.corners.size()), n_inputs = int(l.inputs.size());

  // A term of the filters' gradients pairs a place in the shard's first half with one in its
  // second.
  fast.pair_bytes(part.input.data(), shard_size_ / 2 * l.map_size, shard.paired_inputs.data());
  fast.pair_shorts(shard.gradients.data(), n_places / 2 * l.outputs, shard.paired_gradients.data());
  std::fill(part.filter_gradients.begin(), part.filter_gradients.end(), 0.f);
  for (int first = 0; first < n_places / 2; first += kTermsAtOnce) {
    fast.multiply_shorts(
        {reinterpret_cast<const uint8_t*>(shard.paired_inputs.data()), l.inputs.data(),
         &l.paired_corners[first], &shard.paired_gradients[first * l.outputs], n_inputs,
         std::min(kTermsAtOnce, n_places / 2 - first), l.outputs, shard.products.data()});
    fast.add_scaled(shard.products.data(), part.gradient_unit, n_inputs * l.outputs,
                    part.filter_gradients.data());
  }
  if (!number) return;

  // Each place adds its share to the inputs under its kernel, a row of the kernel at a time.
  const int run = l.kernel * l.channels;
  std::fill(part.input_gradients.begin(), part.input_gradients.end(), 0);
  for (int y = 0; y < l.kernel; ++y)
    fast.multiply_shorts({reinterpret_cast<const uint8_t*>(shard.gradients.data()),
                          l.gradient_rows.data(), l.gradient_terms.data(),
                          &l.transposed[y * l.outputs / 2 * run], n_places, l.outputs / 2, run,
                          &part.input_gradients[y * l.padded_side * l.channels], l.corners.data()});
  fast.gradient_moments(normalised(number - 1, shard), part.input_gradients.data(),
                        shard.parts[number - 1].totals.data());
}

void Network::filter_gradients(size_t number, float* gradients) const {
  const Layer& l = layers_[number];
  const size_t count = l.inputs.size() * l.outputs;
  std::fill(gradients, gradients + count, 0.f);
  for (const Shard& shard : shards_) {
    const float* own = shard.parts[number].filter_gradients.data();
    for (size_t i = 0; i < count; ++i) gradients[i] += own[i];
  }
  for (size_t at = 0; at < count; at += l.outputs)
    for (int o = 0; o < l.outputs; ++o) gradients[at + o] /= l.steps[o];
}

}  // namespace cascade
