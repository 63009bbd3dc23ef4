// Lets `cascade export` ask the runtime itself what a model needs.
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include "merge.h"
#include "propose.h"
#include "stumps.h"

namespace cascade {

void bind_footprint(nanobind::module_& module) {
  using Tables = nanobind::ndarray<const uint8_t, nanobind::c_contig, nanobind::device::cpu>;
  module.def("footprint", [](Tables tables, int width, int height) {
    cascade_classifier model = *reinterpret_cast<const cascade_classifier*>(tables.data());
    model.memory = model.proposer  ? cascade_propose_memory
                   : model.refiner ? cascade_refine_memory
                                   : cascade_merge_memory;
    cascade_job job;
    size_t n_cells = 0;
    const size_t bytes = cascade_plan(&job, &model, width, height, nullptr);
    if (bytes && model.proposer) cascade_level_bytes(&job, &n_cells);
    return std::pair(bytes, n_cells);
  });
}

}  // namespace cascade
