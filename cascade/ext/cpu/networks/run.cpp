// Runs stored networks: the plain C of core/networks, with its two hot loops in vectors and its
// levels and looks shared among threads.
#include "cpu/bindings.hpp"
#include "cpu/parallel.hpp"

#define CASCADE_SAMPLE_ROW cascade::kernels().networks->sample_row
#define CASCADE_CONVOLVE cascade::kernels().networks->convolve
#include "cpu/networks/kernels.hpp"
// These expand the macros, so they come last.
#include "common/layers.hpp"
#include "core/networks/hit_grid.h"
#include "core/networks/proposer.h"
#include "core/networks/refiner.h"

namespace cascade {
namespace {

using Pixels = Array<const uint8_t, 3>;  // [y][x][grey, or blue, green and red]
using Candidates = std::vector<cascade_candidate>;

cascade_picture picture_of(const Pixels& pixels) {
  const int32_t channels = int32_t(pixels.shape(2)), width = int32_t(pixels.shape(1));
  require(channels == 1 || channels == 3, "a picture must be grey or BGR");
  require(pixels.size() && std::max(pixels.shape(0), pixels.shape(1)) < 1 << 22,
          "the picture is empty or too large");
  return {pixels.data(),
          width,
          int32_t(pixels.shape(0)),
          ptrdiff_t(width) * channels,
          channels,
          0,
          channels / 2,
          channels - 1};
}

// A validated network's layers. The hidden ones are in the order that the fast `convolve` reads.
class Layers {
 public:
  Layers(std::vector<LayerParts> parts, int channels)
      : parts_(std::move(parts)), layers_(layers_of(parts_)) {
    packed_.reserve(parts_.size());
    for (size_t i = 0; i + 1 < layers_.size(); channels = layers_[i++].outputs)
      pack(layers_[i], channels);
  }
  Layers(const Layers&) = delete;
  int32_t size() const { return int32_t(layers_.size()); }
  const cascade_layer* data() const { return layers_.data(); }

 private:
  // The weights become the right of a Product. The scales are followed by the least sums that
  // saturate, which keep a sum times its scale within 32 bits.
  void pack(cascade_layer& layer, int channels) {
    const int run = layer.kernel * channels, quads = (run + 3) / 4;
    const int padded = whole_blocks(layer.outputs);
    int32_t* biases = packed_.emplace_back((3 + layer.kernel * quads) * padded).data();
    int32_t *scales = biases + padded, *limits = scales + padded;
    int8_t* weights = reinterpret_cast<int8_t*>(limits + padded);
    for (int output = 0; output < layer.outputs; ++output) {
      for (int y = 0; y < layer.kernel; ++y)
        for (int i = 0; i < run; ++i)
          weights[((y * quads + i / 4) * padded + output) * 4 + i % 4] = *layer.weights++;
      biases[output] = layer.biases[output], scales[output] = layer.scales[output];
      limits[output] = (CASCADE_MOST_ACTIVE << CASCADE_SCALE_BITS) / scales[output] + 1;
    }
    layer.weights = weights, layer.biases = biases, layer.scales = scales;
  }

  const std::vector<LayerParts> parts_;
  std::vector<Aligned<int32_t>> packed_;
  std::vector<cascade_layer> layers_;
};

class Proposer {
 public:
  Proposer(std::vector<LayerParts> layers, int channels, int least_odds)
      : layers_(std::move(layers), channels),
        model_{channels, 0, 0, least_odds, layers_.size(), layers_.data()} {}

  auto propose(Pixels pixels, int least, int largest, int threads) const {
    require(least >= CASCADE_LEAST_SIZE && least < 1 << 22, "the least size is out of range");
    const cascade_picture picture = picture_of(pixels);
    struct Band {
      int64_t step;
      int32_t first, end;
      size_t bytes;
      Candidates found;
    };
    std::vector<Band> bands;
    for (int number = 0; const int64_t step = cascade_level_step(least, largest, number);
         ++number) {
      cascade_level level;
      const size_t bytes = cascade_open_level(&level, &model_, &picture, step, nullptr);
      // Each band computes a few rows of its neighbours again, so they are no more than needed.
      const int n_bands = std::max(std::min(number ? threads / 2 : threads, level.rows / 12),
                                   level.rows * level.columns / 200'000 + 1);
      for (int i = 0; i < n_bands; ++i)
        bands.push_back(
            {step, level.rows * i / n_bands, level.rows * (i + 1) / n_bands, bytes, {}});
    }
    parallel_for(bands.size(), threads, [&](size_t task, int) {
      Band& band = bands[task];
      std::vector<int32_t> scratch(band.bytes / sizeof(int32_t));
      cascade_level level;
      cascade_open_level(&level, &model_, &picture, band.step, scratch.data());
      const auto take = [](void* found, const cascade_candidate* one) {
        return static_cast<Candidates*>(found)->push_back(*one), 1;
      };
      cascade_propose(&level, band.first, band.end, take, &band.found);
    });
    Candidates all;
    for (const Band& band : bands) all.insert(all.end(), band.found.begin(), band.found.end());
    return as_array(all);
  }

 private:
  const Layers layers_;
  const cascade_proposer model_;
};

class Refiner {
 public:
  Refiner(std::vector<LayerParts> layers, int side, int channels, int context, int taps, int looks,
          int overlap, int support, int n_classes)
      : layers_(std::move(layers), channels),
        model_{side,    channels, context,   taps,           looks,
               overlap, support,  n_classes, layers_.size(), layers_.data()} {}

  auto refine(Pixels pixels, Records<cascade_candidate> candidates, int threads) const {
    struct Looks {
      const cascade_refiner* model;
      cascade_picture picture;
      int threads;
    } looks{&model_, picture_of(pixels), threads};
    const auto look = [](void* context, cascade_candidate* all, int32_t count) {
      const Looks& given = *static_cast<Looks*>(context);
      constexpr size_t kLooksPerTask = 8;  // about 0.2 ms, which is worth waking a thread for
      parallel_ranges(count, kLooksPerTask, given.threads, [&](size_t first, size_t end, int) {
        std::vector<int32_t> scratch(cascade_look_bytes(given.model) / sizeof(int32_t));
        while (first < end)
          cascade_look(given.model, &given.picture, scratch.data(), &all[first++]);
      });
    };
    Candidates found = candidates_in(candidates);
    found.resize(cascade_refine(&model_, found.data(), int32_t(found.size()), look, &looks));
    return as_array(found);
  }

 private:
  const Layers layers_;
  const cascade_refiner model_;
};

// Takes the stumps' hits in a picture, in as many parts as they come.
class HitGrid {
 public:
  HitGrid(int width, int height, int window_width, int window_height, int border)
      : width_(width), height_(height), window_width_(window_width), border_(border) {
    require(std::min({width, height, window_width, window_height}) > 0 &&
                std::max(width, height) < 1 << 22,
            "a size is out of range");
    cascade_lay_out_grid(&grid_, width, height, window_width, window_height, window_width);
    cells_.resize(grid_.n_cells);
  }

  void offer(Array<const int32_t, 2> boxes, Array<const double> totals) {
    require(boxes.shape(1) == 4 && boxes.shape(0) == totals.size(), "each box needs a total");
    for (size_t i = 0; i < totals.size(); ++i) {
      const int32_t* box = boxes.data() + 4 * i;
      require(box[0] >= 0 && box[0] < width_ && box[1] >= 0 && box[1] < height_ &&
                  box[2] >= window_width_ && box[2] <= width_,
              "a hit lies outside the picture");
      cascade_offer_hit(&grid_, cells_.data(), box, border_, totals(i));
    }
  }

  auto candidates() const {
    Candidates found = cells_;
    found.resize(cascade_gather_hits(&grid_, found.data()));
    return as_array(found);
  }

 private:
  const int width_, height_, window_width_, border_;
  cascade_hit_grid grid_;
  Candidates cells_;
};

auto thin(Records<cascade_candidate> candidates) {
  Candidates found = candidates_in(candidates);
  found.resize(cascade_thin(found.data(), int32_t(found.size())));
  return as_array(found);
}

}  // namespace

void bind_networks(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Proposer>(module, "Proposer")
      .def(nb::init<std::vector<LayerParts>, int, int>())
      .def("propose", &Proposer::propose);
  nb::class_<Refiner>(module, "Refiner")
      .def(nb::init<std::vector<LayerParts>, int, int, int, int, int, int, int, int>(), "layers"_a,
           "side"_a, "channels"_a, "context"_a, "taps"_a, "looks"_a, "overlap"_a, "support"_a,
           "n_classes"_a)
      .def("refine", &Refiner::refine);
  nb::class_<HitGrid>(module, "HitGrid")
      .def(nb::init<int, int, int, int, int>())
      .def("offer", &HitGrid::offer)
      .def("candidates", &HitGrid::candidates);
  module.def("thin", thin);
}

}  // namespace cascade
