// What the files that face Python share.
#pragma once

#include <memory>
#include <vector>

#include "common/arrays.hpp"
#include "core/require.hpp"
#include "cpu/kernels.hpp"

namespace cascade {

// Keeps the arrays of backends/flat.py alive for a Model.
struct ModelArrays {
  Records<Stage> stages;
  Records<Tree> trees;
  Records<Node> nodes;
  Array<const float> leaves;
  Model model;
};

const Kernels& kernels();

void bind_scan(nb::module_&);
void bind_samples(nb::module_&);
void bind_boost(nb::module_&);
void bind_patches(nb::module_&);
void bind_shrink(nb::module_&);
void bind_networks(nb::module_&);
void bind_trainer(nb::module_&);
void bind_nms(nb::module_&);
void bind_grouping(nb::module_&);
void bind_tracking(nb::module_&);
void bind_footprint(nb::module_&);

}  // namespace cascade
