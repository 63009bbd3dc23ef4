// The steps of a boosting round, which common/add_tree.hpp calls in turn.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <optional>

#include "common/add_tree.hpp"
#include "cpu/parallel.hpp"
#include "cpu/samples.hpp"
#include "cpu/weights.hpp"

namespace cascade {
namespace {

class Booster {
 public:
  using Block = cascade::Block;

  Booster(Array<const uint8_t, 3> patches, CountsTuple counts, Array<const double> scores,
          bool haar, bool tilted, RulesTuple rules, nb::callable allocate, int threads)
      : counts_(counts_of(counts, patches.shape(0), scores.size())),
        rules_(rules_of(rules)),
        rule_{haar, rules_.boost == Boost::kDiscrete, rules_.smoothing},
        threads_(threads),
        samples_(patches, haar, tilted, allocate, threads),
        weights_(counts_, rules_, threads),
        scores_(scores.data(), scores.data() + scores.size()),
        nodes_(scores.size()),
        scratch_(threads) {}

  Counts counts() const { return counts_; }
  const BoostRules& rules() const { return rules_; }
  auto scores() const { return to_numpy(scores_, {scores_.size()}); }
  auto weights() const { return to_numpy(weights_.trimmed(), {size_t(counts_.fitted())}); }

  Block fill(Array<const int16_t, 2> features, Array<uint8_t, 2> codes,
             std::optional<Array<int32_t, 2>> sums) const {
    Block block{features, codes, {}, nullptr};
    samples_.fill(block, counts_.fitted(), threads_);
    if (!sums) return block;
    require(sums->shape(0) == block.n_rows() && sums->shape(1) == kept_sum_words(rule_.ordered),
            "there must be kept sums per feature");
    block.screen = std::make_unique<Screen>(*sums, counts_);
    return block;
  }

  void weigh() {
    weights_.update(scores_);
    std::fill(nodes_.begin(), nodes_.end(), 0);
    branches_.assign(1, Branch{});
    job_.reset();
  }

  void search(int number, int node, Block& block, const int32_t* rows, size_t n_rows) {
    Branch& branch = branches_[number];
    std::vector<int32_t> contenders;
    // Only the root sees the same samples in every round, and logit's weights share no factor.
    if (block.screen && n_rows == block.n_rows() && node == 0 && rules_.boost != Boost::kLogit) {
      contenders = block.screen->contenders(block.rows_from(0), weights_.trimmed(), rule_,
                                            branch.gain_to_beat(), threads_);
      rows = contenders.data(), n_rows = contenders.size();
    }
    if (!job_) job_ = weights_.search_in(nodes_, node, rule_);
    std::atomic<float> best_gain{branch.gain_to_beat()};
    job_->best_gain = &best_gain;
    std::vector<Split> bests(threads_, Split{-1, 0, 0, {}});
    const size_t run = range_size(n_rows, 2 * threads_, 8, 64);
    in_scattered_runs(n_rows, run, threads_, [&](size_t first, int count, int worker) {
      const Split split =
          kernels().search(*job_, block.rows_from(0), rows + first, count, scratch_[worker]);
      if (beats(split, bests[worker])) bests[worker] = split;
    });
    const Split best = *std::min_element(bests.begin(), bests.end(), beats);
    adopt(branch, best, block.feature(best.row),
          rule_.ordered ? block.rows_from(best.row).ranges : nullptr);
  }

  // Moves the node's samples to its children, as the detector would.
  void partition(int number, int node) {
    job_.reset();
    branches_.emplace_back();
    Branch& branch = branches_[number];
    if (!branch.found) return;
    link(branches_.data(), node, number);
    std::vector<std::array<NodeSums, 2>> sums(weights_.chunks.size());
    parallel_for(sums.size(), threads_, [&](size_t c, int) {
      const Chunk chunk = weights_.chunks[c];
      std::array<NodeSums, 2> own = {};
      uint32_t left = 0;
      for (int i = chunk.first; i < chunk.end; ++i) {
        const int lane = i % kMostLanes;
        if (lane == 0 || i == chunk.first)
          left = kernels().test_group(samples_.integrals(), branch.test, i - lane);
        if (nodes_[i] != node) continue;
        const int side = !(left >> lane & 1);
        nodes_[i] = 2 * number + 1 + side;
        if (i < counts_.fitted())
          add(own[side], sums_of_sample(chunk.side == 0, weights_.active(i), weights_.weights[i],
                                        weights_.gradients[i]));
      }
      sums[c] = own;
    });
    for (const auto& own : sums) add(branch.sides[0], own[0]), add(branch.sides[1], own[1]);
  }

  std::vector<Branch> branches(int count) const {
    return {branches_.begin(), branches_.begin() + count};
  }

  std::pair<std::vector<Branch>, OperatingPoint> finish(int n_branches, int rank) {
    set_leaves(branches_.data(), n_branches, rules_);
    const std::vector<Chunk>& chunks = weights_.chunks;
    parallel_for(chunks.size(), threads_, [&](size_t c, int) {
      for (int i = chunks[c].first; i < chunks[c].end; ++i)
        scores_[i] += leaf_of(branches_.data(), nodes_[i]);
    });
    const double* rated = &scores_[counts_.first_rated()];
    std::vector<double> lowest(rank + 1);
    std::partial_sort_copy(rated, rated + counts_.n_rated(), lowest.begin(), lowest.end());
    const float threshold = float(lowest.back());
    std::atomic<int32_t> passing[3] = {};
    parallel_for(chunks.size(), threads_, [&](size_t c, int) {
      int count = 0;
      for (int i = chunks[c].first; i < chunks[c].end; ++i) count += passes(scores_[i], threshold);
      passing[chunks[c].side] += count;
    });
    return {branches(n_branches), {threshold, {passing[0], passing[1], passing[2]}}};
  }

 private:
  static void add(NodeSums& to, const NodeSums& more) {
    to.samples += more.samples, to.gradient += more.gradient;
    to.positive_weight += more.positive_weight, to.negative_weight += more.negative_weight;
    to.whole_positive_weight += more.whole_positive_weight;
    to.whole_negative_weight += more.whole_negative_weight;
  }

  Counts counts_;
  BoostRules rules_;
  SplitRule rule_;
  int threads_;
  Samples samples_;
  Weights weights_;
  std::vector<double> scores_;
  std::vector<int32_t> nodes_;
  std::vector<Branch> branches_;  // the last is the one being searched for
  std::optional<Search> job_;     // the samples of its node
  std::vector<Scratch> scratch_;
};

}  // namespace

void bind_boost(nb::module_& module) {
  nb::class_<Block>(module, "Block").def("screening", [](const Block& block) {
    require(block.screen != nullptr, "this block keeps no sums");
    return std::make_tuple(block.screen->drifts, block.screen->n_changes);
  });
  nb::class_<Booster>(module, "Booster")
      .def(nb::init<Array<const uint8_t, 3>, CountsTuple, Array<const double>, bool, bool,
                    RulesTuple, nb::callable, int>())
      .def("fill", &Booster::fill, nb::arg(), nb::arg(), nb::arg().none())
      .def("add_tree", add_tree<Booster>)
      .def("scores", &Booster::scores)
      .def("weights", &Booster::weights);
  module.def("kept_sum_words", kept_sum_words);
}

}  // namespace cascade
