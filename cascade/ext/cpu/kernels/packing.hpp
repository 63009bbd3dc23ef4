// Late in a cascade a vector holds only a live window or two. The integrals of these windows are
// then copied side by side, so that the next stages run on full vectors.
#pragma once

#include "cpu/kernels/transpose.hpp"
#include "cpu/kernels/vector_list.hpp"

namespace cascade::CASCADE_ISA {

template <class V, bool kHaar>
class Packer : Lanes<V, kHaar> {
  using Base = Lanes<V, kHaar>;
  using Base::base, Base::layout, Base::model_, Base::plan_;
  using List = VectorList<V, kHaar>;
  using typename Base::Lane;

 public:
  Packer(const ScanPlan& plan, Scratch& scratch)
      : Base(plan, plan.packed[sizeof(V) == 64]),
        scratch_(scratch),
        cost_(kCostPerPoint * float(model_.width + 1) * float(model_.height + 1) *
              float(1 + model_.tilted)) {}

  // Whether to pack before stage s. It changes the speed alone, never a result.
  bool pays(const List& list, int s) const {
    const float n_nodes = float(plan_.stages[s].n_nodes);
    if ((V::lanes - 1) * n_nodes <= cost_) return false;
    int n_windows = 0;
    for (int i = 0; i < list.count; ++i) n_windows += count_bits(list.live[i]);
    const int n_packed = (n_windows + V::lanes - 1) / V::lanes;
    return float(list.count - n_packed) * n_nodes > float(n_packed) * cost_;
  }

  // Runs some stages from `first` on, leaves the survivors in the list, and returns the next stage.
  int run(List& list, int first) {
    auto* const windows = scratch_.windows.reserve<int32_t>((List::kMostVectors + 1) * V::lanes);
    int n_windows = 0;
    for (int i = 0; i < list.count; ++i)
      for (uint32_t rest = list.live[i]; rest; rest &= rest - 1)
        windows[n_windows++] = list.at[i] + lowest_bit(rest);
    std::fill_n(windows + n_windows, V::lanes, windows[0]);
    base = scratch_.packed.reserve<Lane>((kHaar ? 4 : 1) * layout.plane + 2 * kRun * V::lanes);

    // The lanes thin out again, so they are packed anew once that has been paid for.
    int end = first;
    for (float room = cost_; end < model_.n_stages && (room > 0 || n_windows <= V::lanes); ++end)
      room -= float(plan_.stages[end].n_nodes);
    list.count = 0;
    for (int done = 0; done < n_windows; done += V::lanes) {
      pack(list, windows + done);
      uint32_t live = uint32_t(Base::kAllLanes >> std::max(0, done + V::lanes - n_windows));
      for (int s = first; s < end && live; ++s)
        if (!plan_.stages[s].passes_all()) live = run_stage(s, live);
      for (; live; live &= live - 1) list.append(windows[done + lowest_bit(live)]);
    }
    return end;
  }

 private:
  // The cost of packing one point of the integrals, in units of running one node on one vector.
  // It is a net cost: waiting a stage would leave fewer windows to pack, but not none. From 0.2 to
  // 0.4 the stock cascades are about as fast. The stock LBP ones have stages too short to repay it.
  static constexpr float kCostPerPoint = 0.27f;
  static constexpr int kRun = kRunLength<V>;

  CASCADE_NOINLINE CASCADE_FLATTEN uint32_t run_stage(int s, uint32_t live) const {
    const PlannedStage rounded = plan_.stages[s];
    V sums = V::splat(rounded.start), values[kMostVectorNodes];
    this->for_each_tree(s, [&](const PlannedNode* nodes, auto n_nodes) {
      if (n_nodes == 1)
        return this->with_test(*nodes, [&](auto goes_left) {
          sums = add_if(goes_left(0), sums, V::splat(nodes->left));
        });
      V value = sums;
      for (int n = n_nodes - 1; n >= 0; --n) {
        const PlannedNode& node = nodes[n];
        const V left = node.left_node ? values[node.left_node] : V::splat(node.left);
        const V right = node.right_node ? values[node.right_node] : V::splat(node.right);
        this->with_test(node, [&](auto goes_left) { value = select(goes_left(0), left, right); });
        values[n] = value;
      }
      sums = sums + value;
    });
    return this->passing(live, sums, V::splat(rounded.may_pass), V::splat(rounded.must_pass), 0, s);
  }

  // A run that reaches past the window spills into places that are written later.
  CASCADE_NOINLINE void pack(const List& list, const int32_t* windows) const {
    const Layout from = list.layout;
    for (const Plane plane : {kSumPlane, kTiltedPlane}) {
      if (plane == kTiltedPlane && !model_.tilted) break;
      for (int y = 0; y <= model_.height; ++y)
        for (int parity = 0; parity < from.step; ++parity)
          for (int x = parity; x <= model_.width; x += from.step * kRun) {
            const Lane* in = list.base + from.offset(plane, x, y);
            Lane* out = base + layout.offset(plane, x, y);
            from.step == 2 ? transpose<V, 2>(in, windows, out) : transpose<V, 1>(in, windows, out);
          }
    }
    if constexpr (kHaar)
      for (int i = 0; i < V::lanes; ++i) this->norms()[i] = list.norms()[windows[i]];
  }

  Scratch& scratch_;
  const float cost_;
};

}  // namespace cascade::CASCADE_ISA
