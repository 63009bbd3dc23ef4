// Lets Python train a network: it owns the weights and the pictures, and sets the rates.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <tuple>

#include "cpu/bindings.hpp"
#include "cpu/networks/examples.hpp"
#include "cpu/networks/optimiser.hpp"

namespace cascade {
namespace {

using LayerArrays = std::tuple<int, int, Array<float, 2>, Array<float, 2>>;
// The levels, the boxes' edges, their labels, and the least and the largest size.
using SheetArrays = std::tuple<std::vector<Array<const uint8_t, 3>>, Array<const float, 2>,
                               Array<const int32_t>, float, float>;

std::vector<LayerWeights> weights_of(const std::vector<LayerArrays>& layers, size_t channels) {
  std::vector<LayerWeights> weights;
  for (const auto& [kernel, stride, filters, norms] : layers) {
    require(filters.shape(0) == kernel * kernel * channels && norms.shape(0) == 4 &&
                norms.shape(1) == filters.shape(1),
            "a layer's arrays do not fit its input");
    channels = filters.shape(1);
    weights.push_back({kernel, stride, int(channels), filters.data(), norms.data()});
  }
  return weights;
}

Edges edges_at(const float* row) { return {row[0], row[1], row[2], row[3]}; }

Sheet sheet_of(const SheetArrays& arrays, size_t channels) {
  const auto& [levels, boxes, labels, least, largest] = arrays;
  require(!levels.empty() && boxes.shape(1) == 4 && boxes.shape(0) == labels.size() && least > 0 &&
              largest >= least,
          "a sheet needs pixels, sizes, and a label for each box");
  Sheet sheet{{}, {}, least, largest};
  for (const auto& level : levels) {
    require(level.shape(2) == channels && level.size() > 0 && level.size() < 1u << 31,
            "a sheet does not fit the network");
    sheet.levels.push_back({level.data(), int(level.shape(1)), int(level.shape(0))});
  }
  for (size_t i = 0; i < labels.size(); ++i)
    sheet.boxes.push_back({edges_at(boxes.data() + 4 * i), labels.data()[i]});
  return sheet;
}

class Trainer {
 public:
  Trainer(std::vector<LayerArrays> layers, int side, int channels, bool dense, int batch)
      : layers_(std::move(layers)),
        side_(side),
        channels_(channels),
        dense_(dense),
        network_(weights_of(layers_, channels), side, channels, dense, batch),
        optimiser_(network_),
        n_outputs_(network_.weights(layers_.size() - 1).outputs) {
    require(channels == 1 || channels == 3, "a network sees grey or BGR");
  }

  void show(std::vector<SheetArrays> sheets, Array<const float, 2> candidates,
            Array<const float> numbers, std::vector<int> poses, std::vector<int> keeping_class) {
    require(candidates.shape(1) == 5 && numbers.nbytes() == sizeof(Recipe) &&
                (dense_ || int(keeping_class.size()) + CASCADE_BOX_OUTPUTS <= n_outputs_) &&
                (dense_ ? side_ % network_.result_side() == 0 : network_.result_side() == 1),
            "the examples do not fit the network");
    Recipe recipe;
    std::memcpy(&recipe, numbers.data(), sizeof recipe);
    std::vector<Sheet> native;
    for (const SheetArrays& sheet : sheets) native.push_back(sheet_of(sheet, channels_));
    std::vector<Spot> spots;
    for (const float* row = candidates.data(); row < candidates.data() + candidates.size();
         row += 5)
      spots.push_back({int32_t(row[0]), edges_at(row + 1)});
    examples_.emplace(std::move(native), std::move(spots), recipe,
                      Poses{std::move(poses), std::move(keeping_class)}, side_, channels_,
                      dense_ ? side_ / network_.result_side() : 0, network_.batch());
    sheets_ = std::move(sheets);
  }

  void learn(Array<const float, 2> rates, uint64_t seed, int threads) {
    require(examples_ && rates.shape(1) == 2,
            "learning needs examples, and two rates for each step");
    nb::gil_scoped_release no_gil;
    for (size_t step = 0; step < rates.shape(0); ++step) {
      network_.forward_and_backward(
          [&](int example, uint8_t* patch) { examples_->draw(example, seed + step, patch); },
          [&](int example, const float* outputs, float* gradients) {
            examples_->judge(example, outputs, n_outputs_, gradients);
          },
          threads);
      examples_->finish_batch();
      optimiser_.step(rates(step, 0), rates(step, 1), threads);
    }
  }

  auto gradients(Array<const uint8_t, 4> patches, Array<float, 4> outputs, int threads) {
    const size_t batch = network_.batch(), patch_size = size_t(side_) * side_ * channels_;
    const size_t count = size_t(network_.result_side()) * network_.result_side() * n_outputs_;
    require(patches.size() == batch * patch_size && outputs.size() == batch * count,
            "the arrays do not fit the batch");
    network_.forward_and_backward(
        [&](int i, uint8_t* patch) {
          std::memcpy(patch, patches.data() + i * patch_size, patch_size);
        },
        [&](int i, const float* found, float* gradients) {
          std::copy_n(outputs.data() + i * count, count, gradients);
          std::copy_n(found, count, outputs.data() + i * count);
        },
        threads);
    std::vector<nb::ndarray<nb::numpy, float>> result;
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      const size_t n_inputs = network_.n_inputs(layer), columns = network_.weights(layer).outputs;
      std::vector<float> rows((n_inputs + 2) * columns);
      network_.filter_gradients(layer, rows.data());
      std::copy_n(network_.norm_gradients(layer), 2 * columns, &rows[n_inputs * columns]);
      result.push_back(to_numpy(std::move(rows), {n_inputs + 2, columns}));
    }
    return result;
  }

 private:
  const std::vector<LayerArrays> layers_;
  const int side_, channels_;
  const bool dense_;
  Network network_;
  Optimiser optimiser_;
  const int n_outputs_;
  std::vector<SheetArrays> sheets_;  // owns the pixels of the examples
  std::optional<Examples> examples_;
};

}  // namespace

void bind_trainer(nb::module_& module) {
  nb::class_<Trainer>(module, "Trainer")
      .def(nb::init<std::vector<LayerArrays>, int, int, bool, int>())
      .def("show", &Trainer::show)
      .def("learn", &Trainer::learn)
      .def("gradients", &Trainer::gradients);
}

}  // namespace cascade
