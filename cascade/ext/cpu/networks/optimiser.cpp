#include "cpu/networks/optimiser.hpp"

#include <cmath>

#include "cpu/bindings.hpp"
#include "cpu/parallel.hpp"

namespace cascade {
namespace {

constexpr float kMomentum = 0.9f, kSecondMomentum = 0.99f;
// Muon's polynomial (Jordan et al., 2024), which takes every singular value toward 1.
constexpr float kLinear = 3.4445f, kCubic = -4.775f, kQuintic = 2.0315f;
constexpr int kNewtonSchulzSteps = 4;

using Matrix = std::vector<float>;

// The n x n matrix that makes the columns of `tall` nearly orthonormal when it multiplies them.
// The iteration runs on their Gram matrix, which is far smaller than they are.
Matrix orthogonaliser(const float* tall, int n_rows, int n) {
  const auto multiply = kernels().networks->multiply_floats;
  const auto times = [&](const Matrix& a, const Matrix& b) {
    Matrix result(n * n);
    multiply(a.data(), n, 1, b.data(), n, n, n, result.data());
    return result;
  };
  Matrix gram(n * n), result;
  multiply(tall, 1, n, tall, n, n_rows, n, gram.data());
  float trace = 1e-30f;
  for (int i = 0; i < n; ++i) trace += gram[i * n + i];
  for (float& value : gram) value /= trace;
  for (int step = 0; step < kNewtonSchulzSteps; ++step) {
    Matrix factor = times(gram, gram);
    for (int i = 0; i < n * n; ++i) factor[i] = kCubic * gram[i] + kQuintic * factor[i];
    for (int i = 0; i < n; ++i) factor[i * n + i] += kLinear;
    result = step ? times(result, factor) : factor;
    if (step + 1 < kNewtonSchulzSteps) gram = times(factor, times(gram, factor));
  }
  const float norm = std::sqrt(trace);
  for (float& value : result) value /= norm;
  return result;
}

}  // namespace

Optimiser::Optimiser(Network& network) : network_(network) {
  for (size_t layer = 0; layer < network.n_layers(); ++layer) {
    const int outputs = network.weights(layer).outputs;
    const std::vector<float> filters(network.n_inputs(layer) * outputs), norms(2 * outputs);
    states_.push_back({filters, filters, {filters, filters}, {norms, norms}});
  }
}

void Optimiser::step(float muon_rate, float adam_rate, int threads) {
  first_bias_ *= first_bias_ > 1e-9f ? kMomentum : 0;
  second_bias_ *= second_bias_ > 1e-9f ? kSecondMomentum : 0;
  parallel_for(states_.size(), threads, [&](size_t task, int) {
    const size_t layer = states_.size() - 1 - task;  // the largest come late, so they start first
    LayerState& state = states_[layer];
    const LayerWeights& weights = network_.weights(layer);
    network_.filter_gradients(layer, state.gradients.data());
    if (task == 0)
      adam(state.filters, state.gradients.data(), adam_rate, weights.filters);
    else
      muon(layer, muon_rate);
    adam(state.norms, network_.norm_gradients(layer), adam_rate, weights.norms);
    network_.round_filters(layer);
  });
}

// Batch normalisation makes the filters' size meaningless, so they are held at a mean norm of 1.
// The rate then says how far they turn in a step.
void Optimiser::muon(size_t layer, float rate) {
  LayerState& state = states_[layer];
  float *filters = network_.weights(layer).filters, *direction = state.gradients.data();
  const int n_inputs = network_.n_inputs(layer), outputs = network_.weights(layer).outputs;
  const int count = n_inputs * outputs;
  for (int i = 0; i < count; ++i) {
    state.filters.first[i] = kMomentum * state.filters.first[i] + direction[i];
    direction[i] += kMomentum * state.filters.first[i];  // Nesterov's
  }
  const Matrix factor = orthogonaliser(direction, n_inputs, outputs);
  kernels().networks->multiply_floats(direction, outputs, 1, factor.data(), n_inputs, outputs,
                                      outputs, state.update.data());
  float squares[kBlock] = {}, total = 0;
  for (int at = 0; at < count; at += kBlock)
    for (int i = 0; i < kBlock; ++i) {
      const float value = filters[at + i] -= rate * state.update[at + i];
      squares[i] += value * value;
    }
  for (const float part : squares) total += part;
  const float scale = std::sqrt(float(outputs) / total);
  for (int i = 0; i < count; ++i) filters[i] *= scale;
}

void Optimiser::adam(Moments& moments, const float* gradients, float rate, float* values) const {
  for (size_t i = 0; i < moments.first.size(); ++i) {
    const float gradient = gradients[i];
    moments.first[i] = kMomentum * moments.first[i] + (1 - kMomentum) * gradient;
    moments.second[i] =
        kSecondMomentum * moments.second[i] + (1 - kSecondMomentum) * gradient * gradient;
    values[i] -= rate * moments.first[i] / (1 - first_bias_) /
                 (std::sqrt(moments.second[i] / (1 - second_bias_)) + 1e-8f);
  }
}

}  // namespace cascade
