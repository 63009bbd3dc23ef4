// A network's layers and its candidates, as Python passes them.
#pragma once

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "common/arrays.hpp"
#include "core/networks/candidates.h"

namespace cascade {

// The kernel, stride, weights, biases and scales of a layer.
using LayerParts = std::tuple<int, int, nb::bytes, std::vector<int32_t>, std::vector<int32_t>>;

// They point into the parts.
inline std::vector<cascade_layer> layers_of(const std::vector<LayerParts>& parts) {
  std::vector<cascade_layer> layers;
  for (const auto& [kernel, stride, weights, biases, scales] : parts)
    layers.push_back({kernel, stride, int32_t(biases.size()),
                      static_cast<const int8_t*>(weights.data()), biases.data(), scales.data()});
  return layers;
}

inline auto as_array(const std::vector<cascade_candidate>& candidates) {
  std::vector<int32_t> words(candidates.size() * kWords<cascade_candidate>);
  std::copy(candidates.begin(), candidates.end(),
            reinterpret_cast<cascade_candidate*>(words.data()));
  return to_numpy(std::move(words), {candidates.size(), size_t(kWords<cascade_candidate>)});
}

inline std::vector<cascade_candidate> candidates_in(const Records<cascade_candidate>& array) {
  return {records<cascade_candidate>(array), records<cascade_candidate>(array) + array.shape(0)};
}

}  // namespace cascade
