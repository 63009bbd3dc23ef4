// The `cascade._cpu` module. Its signatures are documented in _cpu.pyi.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "cpu/bindings.hpp"
#include "cpu/parallel.hpp"

namespace cascade {
namespace {
std::atomic<const Kernels*> chosen{usable_kernels().back()};
}

const Kernels& kernels() { return *chosen; }

}  // namespace cascade

NB_MODULE(_cpu, module) {
  using namespace cascade;
  nb::set_leak_warnings(false);  // users' own globals may outlive the module

  module.def("instruction_set", [] { return kernels().name; });
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const Kernels* set : usable_kernels()) names.push_back(set->name);
    return names;
  });
  module.def("use_instruction_set", [](const std::string& name) {
    for (const Kernels* set : usable_kernels())
      if (name == set->name) chosen = set;
    require(name == kernels().name, "this instruction set cannot run here");
  });

  module.def("parallel_seconds", parallel_seconds);

  nb::class_<ModelArrays>(module, "Model")
      .def("__init__", [](ModelArrays* self, int width, int height, bool haar, bool tilted,
                          Records<Stage> stages, Records<Tree> trees, Records<Node> nodes,
                          Array<const float> leaves) {
        new (self) ModelArrays{
            stages,
            trees,
            nodes,
            leaves,
            {width, height, int32_t(stages.shape(0)), haar, tilted, records<Stage>(stages),
             records<Tree>(trees), records<Node>(nodes), leaves.data()}};
      });

  bind_scan(module);
  bind_samples(module);
  bind_boost(module);
  bind_patches(module);
  bind_shrink(module);
  bind_networks(module);
  bind_trainer(module);
  bind_nms(module);
  bind_grouping(module);
  bind_tracking(module);
  bind_footprint(module);
}
