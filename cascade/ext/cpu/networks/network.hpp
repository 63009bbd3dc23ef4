// A network in training: its forward and backward pass over a batch.
//
// Both run in integers. The forward pass has the stored network's 8-bit weights and 7-bit
// activations, so rounding costs nothing afterwards. The backward pass has 14-bit gradients, which
// processors multiply twice as fast as floats. The batch is cut into a fixed number of shards,
// whose float sums are added in order, so that neither the threads nor the instruction set change a
// bit.
#pragma once

#include <functional>
#include <vector>

#include "cpu/networks/kernels.hpp"

namespace cascade {

constexpr int kShards = 8;
constexpr float kActivationUnit = 20;  // 1, as an activation
constexpr float kLeastWeightRange = 0.1f;

// A layer's numbers, which belong to Python: see training/networks/weights.py.
struct LayerWeights {
  int kernel, stride, outputs;
  float* filters;  // [y][x][input][output]
  float* norms;    // [gain, bias, mean, deviation][output]; the last layer uses only the bias
};

// Writes an example's patch, as [y][x][channel] with seven bits.
using DrawPatch = std::function<void(int example, uint8_t* patch)>;
// Gives the gradients of an example's outputs. Both are [y][x][output].
using JudgeOutputs = std::function<void(int example, const float* outputs, float* gradients)>;

class Network {
 public:
  // The layers of a `dense` network are padded, as the proposer's.
  Network(const std::vector<LayerWeights>&, int side, int channels, bool dense, int batch);

  void forward_and_backward(const DrawPatch&, const JudgeOutputs&, int threads);
  // The gradients from that pass. Those of the norms are [gain, bias][output].
  void filter_gradients(size_t layer, float* gradients) const;
  const float* norm_gradients(size_t layer) const { return layers_[layer].norm_gradients.data(); }
  void round_filters(size_t layer);  // after they have changed

  size_t n_layers() const { return layers_.size(); }
  const LayerWeights& weights(size_t layer) const { return layers_[layer]; }
  int n_inputs(size_t layer) const { return int(layers_[layer].inputs.size()); }
  int result_side() const { return layers_.back().result_side; }
  int batch() const { return kShards * shard_size_; }

 private:
  struct Layer : LayerWeights {
    int side, channels, padding, padded_side, result_side;
    int map_size;  // of an example's padded input
    // Offsets within a shard's inputs: of each kernel, and of each place that is not padding.
    std::vector<int32_t> corners, places;
    std::vector<int32_t> quads, inputs;  // within a kernel: of each word, and of each paired input
    std::vector<int32_t> paired_corners, gradient_rows, gradient_terms;
    Aligned<int32_t> rounded, transposed;  // the weights for the forward and backward products
    Aligned<float> steps;                  // per output, the unit of its rounded weights
    Aligned<float> means, deviations, factors, shifts, norm_gradients;
  };
  // What one shard holds for one layer.
  struct Part {
    Aligned<uint8_t> input;
    Aligned<int32_t> sums, input_gradients;
    float gradient_unit;  // of input_gradients
    Aligned<float> totals, filter_gradients;
  };
  struct Shard {
    std::vector<Part> parts;
    std::vector<uint8_t> patch;
    std::vector<float> outputs, output_gradients;
    Aligned<int16_t> gradients;
    Aligned<int32_t> paired_inputs, paired_gradients, products;
  };

  Normalised normalised(size_t layer, const Shard&) const;
  void take_patches(const DrawPatch&, Shard&, int first_example) const;
  void forward(size_t layer, Shard&) const;
  void set_normalisation(size_t layer);
  void judge(const JudgeOutputs&, Shard&, int first_example) const;
  void sum_norm_gradients(size_t layer);
  void through_normalisation(size_t layer, Shard&) const;
  void backward(size_t layer, Shard&) const;

  const int shard_size_;
  std::vector<Layer> layers_;
  std::vector<Shard> shards_;
};

}  // namespace cascade
