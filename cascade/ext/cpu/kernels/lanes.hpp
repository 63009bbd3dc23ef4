// What a model says of a vector of windows. Their integrals lie side by side, so a corner is one
// plain load.
#pragma once

#include <cstring>

#include "cpu/kernels.hpp"
#include "cpu/kernels/features.hpp"

namespace cascade::CASCADE_ISA {

template <class Lane>
struct LaneWindow {
  const Lane* origin;
  Layout layout;
  float norm;
  Lane sum(int x, int y) const { return origin[layout.offset(kSumPlane, x, y)]; }
  Lane tilted(int x, int y) const { return origin[layout.offset(kTiltedPlane, x, y)]; }
};

template <class V, bool kHaar>
class Lanes {
 public:
  using Lane = typename V::Lane;
  static constexpr uint64_t kAllLanes = (uint64_t(1) << V::lanes) - 1;

  Lanes(const ScanPlan& plan, const Addressing& addressing)
      : layout(addressing.layout),
        plan_(plan),
        model_(plan.model),
        planned_(addressing.nodes.data()) {}

  Lane* norms() const { return base + kNormPlane * layout.plane; }

  double exact_sum(int start, int s) const {
    LaneWindow<Lane> window{base + start, layout, 0};
    if constexpr (kHaar) std::memcpy(&window.norm, norms() + start, sizeof(float));
    return stage_sum(window, model_, model_.stages[s]);
  }

  const Layout layout;
  Lane* base = nullptr;  // vectors are known by their offset from here

 protected:
  // Calls `use` with a function from a vector to the mask of its windows that go left at a node.
  template <class Use>
  CASCADE_INLINE void with_test(const PlannedNode& node, Use use) const {
    if constexpr (kHaar) {
      const HaarTest& test = node.haar;
      auto corner = [&](int i) { return base + test.corners[i]; };
      auto run = [&](auto rects) {
        const F32 threshold = F32::splat(test.threshold);
        use([&](int start) { return less(rects.value(start), threshold); });
      };
      if (node.shape == Shape::kSharedEdge)
        run(HaarRects<2, true>(test.weights, norms(), corner));
      else if (node.shape == Shape::kTwoRects)
        run(HaarRects<2>(test.weights, norms(), corner));
      else
        run(HaarRects<3>(test.weights, norms(), corner));
    } else {
      const auto& [rows, columns, words] = node.lbp;
      const LbpGrid<V> grid{{base + rows[0], base + rows[1], base + rows[2], base + rows[3]},
                            {columns[0], columns[1], columns[2], columns[3]}};
      if constexpr (std::is_same_v<V, I16>) {
        const Subset subset(words);
        use([&](int start) {
          M16 bit[8];
          grid.compare(start, bit);
          return subset.contains(bit);
        });
      } else {
        use([&](int start) {
          int32_t codes[V::lanes];
          grid.code(start).store(codes);
          for (int32_t& code : codes) code = in_subset(node.lbp.subset, code);
          return less(V::splat(0), V::load(codes));
        });
      }
    }
  }

  // Calls `use` with the first node and the number of nodes of each tree of a stage.
  template <class Use>
  CASCADE_INLINE void for_each_tree(int s, Use use) const {
    const PlannedNode* nodes = planned_ + plan_.stages[s].first_node;
    const PlannedNode* const end = nodes + plan_.stages[s].n_nodes;
    if (plan_.stages[s].only_stumps)
      for (; nodes < end; ++nodes) use(nodes, std::integral_constant<int, 1>());
    for (const Tree* tree = model_.trees + model_.stages[s].first_tree; nodes < end; ++tree) {
      use(nodes, tree->n_nodes);
      nodes += tree->n_nodes;
    }
  }

  // Takes from `passed` the `unsure` lanes that fail stage s.
  CASCADE_NOINLINE uint32_t settle(uint32_t passed, uint32_t unsure, int start, int s) const {
    for (; unsure; unsure &= unsure - 1) {
      const int lane = lowest_bit(unsure);
      if (exact_sum(start + lane, s) < model_.stages[s].threshold) passed &= ~(1u << lane);
    }
    return passed;
  }

  // The lanes of `live` that pass stage s, given its rounded sums and bounds.
  CASCADE_INLINE uint32_t passing(uint32_t live, V sums, V may_pass, V must_pass, int start,
                                  int s) const {
    const uint32_t passed = live & ~bits(less(sums, may_pass));
    const uint32_t unsure = passed & bits(less(sums, must_pass));
    return unsure ? settle(passed, unsure, start, s) : passed;
  }

  const ScanPlan& plan_;
  const Model model_;
  const PlannedNode* const planned_;
};

}  // namespace cascade::CASCADE_ISA
