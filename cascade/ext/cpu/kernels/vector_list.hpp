// Runs stages on a list of a band's vectors.
#pragma once

#include <algorithm>

#include "cpu/kernels/lanes.hpp"

namespace cascade::CASCADE_ISA {

template <class V, bool kHaar>
class VectorList : public Lanes<V, kHaar> {
  using Base = Lanes<V, kHaar>;
  using Base::model_, Base::plan_, Base::planned_;

 public:
  using Base::kAllLanes;
  using typename Base::Lane;
  static constexpr int kMostVectors = kBandRows * kStripColumns / V::lanes;

  VectorList(const ScanPlan& plan, int step, Scratch& scratch)
      : Base(plan, plan.bands[step - 1]),
        values_(scratch.values.reserve<V>(size_t(plan.most_nodes) * kMostVectors)) {}

  // Moves the lanes that fail from `live` to `rejected`.
  void run_stage(int s) {
    std::fill_n(values_, count, V::splat(plan_.stages[s].start));
    if (across)
      sum_whole_band(s);
    else
      for (int first = 0; first < count; first += kRun)
        sum_stage(s, {first, std::min(count, first + kRun)});
    apply_threshold(s);
  }

  // Compacts the list before stage s, unless that stage is faster on the whole band.
  void prepare_stage(int s) {
    int n_live = 0;
    for (int i = 0; across && i < count; ++i) n_live += live[i] != 0;
    if (s == model_.n_stages || !plan_.stages[s].only_stumps || plan_.stages[s].passes_all() ||
        n_live * 100 <= count * kWholeBandPercent)
      compact();
  }

  // Adds a window that lies after all others.
  void append(int32_t window) {
    if (count == 0 || window - at[count - 1] >= V::lanes) at[count] = window, live[count++] = 0;
    live[count - 1] |= 1u << (window - at[count - 1]);
  }

  // Drops dead vectors and starts each at its first survivor, so that it can take in those of
  // the next. Written without branches, which would be guessed wrong half the time.
  void compact() {
    int kept = 0;
    for (int i = 0, n_vectors = count; i < n_vectors; ++i) {
      const uint32_t lanes = live[i];
      at[kept] = at[i];
      live[kept] = lanes;
      kept += lanes != 0;
    }
    int last = -1, last_at = -V::lanes;
    uint64_t last_live = 0;
    for (int i = 0; i < kept; ++i) {
      const int start = at[i], gap = std::min(start - last_at, V::lanes);
      const uint64_t joined = uint64_t(live[i]) << gap, rest = joined >> V::lanes;
      last_live |= joined & kAllLanes;
      live[std::max(last, 0)] = uint32_t(last_live);
      const int shift = lowest_bit(rest | uint64_t(1) << V::lanes);
      last += rest != 0;
      last_at = rest ? start + V::lanes - gap + shift : last_at;
      last_live = rest ? rest >> shift : last_live;
      at[last] = last_at;
      live[last] = uint32_t(last_live);
    }
    count = last + 1, across = 0;
  }

  // The last stage's exact sums. A refiner's first stages give many hits, so the stumps run on
  // vectors, each setting a bit, and only the leaves are added hit by hit.
  CASCADE_NOINLINE CASCADE_FLATTEN void score_hits(Hit* first) {
    constexpr int kBits = 15;
    const Stage stage = model_.stages[model_.n_stages - 1];
    const PlannedNode* stumps = planned_ + plan_.stages.back().first_node;
    for (int done = 0; done < stage.n_trees; done += kBits) {
      const int n_bits = std::min(kBits, stage.n_trees - done);
      double leaves[kBits][2];
      std::fill_n(values_, count, V::splat(0));
      for (int bit = 0; bit < n_bits; ++bit) {
        const Tree tree = model_.trees[stage.first_tree + done + bit];
        const Node& node = model_.nodes[tree.first_node];
        leaves[bit][0] = model_.leaves[tree.first_leaf - node.right];
        leaves[bit][1] = model_.leaves[tree.first_leaf - node.left];
        add_stump(stumps[done + bit], 1 << bit, {0, count});
      }
      Hit* hit = first;
      for (int i = 0; i < count; ++i) {
        Lane went_left[V::lanes];
        values_[i].store(went_left);
        for (uint32_t rest = live[i]; rest; rest &= rest - 1, ++hit) {
          double sum = hit->score;
          for (int bit = 0, bits = went_left[lowest_bit(rest)]; bit < n_bits; ++bit)
            sum += leaves[bit][bits >> bit & 1];
          hit->score = sum;
        }
      }
    }
  }

  // Each vector's offset from `base`, and its lanes.
  int count = 0;
  int across = 0;  // the vectors in a row, while the list holds a whole band, the dead ones too
  int32_t at[kMostVectors];
  uint32_t live[kMostVectors], rejected[kMostVectors];

 private:
  // A stump costs about two thirds as much on a whole band as it does on a list of its vectors.
  static constexpr int kWholeBandPercent = 70;
  // All nodes of a stage run on this many vectors in turn, whose integrals then stay in L1.
  static constexpr int kRun = 48;
  struct Range {
    ptrdiff_t first, end;
  };

  // Two windows that lie a cell apart, one above the other, share three of their four rows of
  // corners. So each stump walks down the band's columns, and loads only the rows that are new.
  CASCADE_NOINLINE CASCADE_FLATTEN void sum_whole_band(int s) {
    if constexpr (std::is_same_v<V, I16>)
      this->for_each_tree(s, [&](const PlannedNode* stump, auto) {
        const int height = (stump->lbp.rows[1] - stump->lbp.rows[0]) / this->layout.stride;
        // At step 2, the next window that shares rows with an odd height lies two cells down.
        height % this->layout.step ? walk_down<2>(*stump, height)
                                   : walk_down<1>(*stump, height / this->layout.step);
      });
  }

  template <int kNewRows>
  CASCADE_NOINLINE void walk_down(const PlannedNode& stump, int rows_apart) {
    const auto& [rows, offsets, words] = stump.lbp;
    const ptrdiff_t columns[4] = {offsets[0], offsets[1], offsets[2], offsets[3]};
    const ptrdiff_t down = rows[1] - rows[0], hop = rows_apart * across;
    const Subset subset(words);
    const V extra = V::splat(stump.left);
    V* const end = values_ + count;
    for (ptrdiff_t first = 0; first < std::min<ptrdiff_t>(hop, count); ++first) {
      const Lane* row = this->base + rows[0] + at[first];
      LbpCells<V> cells;
      for (int j = kNewRows; j < 4; ++j, row += down) cells.move_down(row, columns, 0);
      for (V* sum = values_ + first; sum < end; sum += hop) {
        for (int j = 0; j < kNewRows; ++j, row += down) cells.move_down(row, columns, 0);
        M16 bit[8];
        cells.compare(bit);
        *sum = add_if(subset.contains(bit), *sum, extra);
      }
    }
  }

  // Adds the rounded leaves to values_.
  CASCADE_NOINLINE CASCADE_FLATTEN void sum_stage(int s, Range range) {
    this->for_each_tree(s, [&](const PlannedNode* nodes, auto n_nodes) {
      if (n_nodes == 1) return add_stump(*nodes, nodes->left, range);
      for (int n = n_nodes - 1; n >= 0; --n)
        this->with_test(nodes[n], [&](auto goes_left) { branch(nodes[n], n, goes_left, range); });
    });
  }

  // Adds `amount` to the sums of the windows that go left.
  CASCADE_INLINE void add_stump(const PlannedNode& node, int amount, Range range) {
    this->with_test(node, [&](auto goes_left) {
      const V extra = V::splat(amount);
      V* const sums = values_;
      const int32_t* const starts = at;
      for (ptrdiff_t i = range.first; i < range.end; ++i)
        sums[i] = add_if(goes_left(starts[i]), sums[i], extra);
    });
  }

  // A tree is evaluated from its last node up: node n leaves its value in row n of values_,
  // and the root adds its own to the sums in row 0.
  template <class GoesLeft>
  CASCADE_INLINE void branch(const PlannedNode& node, int n, GoesLeft goes_left, Range range) {
    V* const out = values_ + n * kMostVectors;
    const V left_leaf = V::splat(node.left), right_leaf = V::splat(node.right);
    const V* const left_values = values_ + node.left_node * kMostVectors;
    const V* const right_values = values_ + node.right_node * kMostVectors;
    const int32_t* const starts = at;
    auto loop = [&](auto left, auto right) {
      if (n == 0)
        for (ptrdiff_t i = range.first; i < range.end; ++i)
          out[i] = out[i] + select(goes_left(starts[i]), left(i), right(i));
      else
        for (ptrdiff_t i = range.first; i < range.end; ++i)
          out[i] = select(goes_left(starts[i]), left(i), right(i));
    };
    auto leaf = [](V value) { return [value](ptrdiff_t) { return value; }; };
    auto child = [](const V* values) { return [values](ptrdiff_t i) { return values[i]; }; };
    if (!node.left_node && !node.right_node)
      loop(leaf(left_leaf), leaf(right_leaf));
    else if (!node.left_node)
      loop(leaf(left_leaf), child(right_values));
    else if (!node.right_node)
      loop(child(left_values), leaf(right_leaf));
    else
      loop(child(left_values), child(right_values));
  }

  void apply_threshold(int s) {
    const V may_pass = V::splat(plan_.stages[s].may_pass),
            must_pass = V::splat(plan_.stages[s].must_pass);
    for (int i = 0, n_vectors = count; i < n_vectors; ++i) {
      const uint32_t passed = this->passing(live[i], values_[i], may_pass, must_pass, at[i], s);
      rejected[i] = live[i] & ~passed;
      live[i] = passed;
    }
  }

  V* const values_;
};

}  // namespace cascade::CASCADE_ISA
