// Every sum is of integers, so the order of the atomics cannot change a result.
#include "cuda/boost.hpp"

#include "core/window.hpp"
#include "cuda/select.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;

enum class Step { kGreatest, kRawSum, kShares };

// A row of blocks per group of samples that share a total: one per class if they are balanced.
__global__ void __launch_bounds__(kThreads) weigh_step(Round round, Step step) {
  const Boost boost = round.rules.boost;
  const int group = blockIdx.y, n_groups = gridDim.y, n_positive = round.counts.positives;
  const size_t sample = (group == 0 ? 0 : n_positive) + thread_in_grid();
  const bool present = sample < size_t(group == n_groups - 1 ? round.counts.fitted() : n_positive);
  const double score = present ? round.scores[sample] : 0;
  const double margin = sample < size_t(n_positive) ? score : -score;
  RoundState& state = *round.state;
  if (step == Step::kGreatest) {
    const UInt64 key = warp_max(present ? key_of(weight_exponent(boost, margin)) : 0);
    if (lane_index() == 0) atomicMax(&state.greatest_key[group], key);
    return;
  }
  const UInt64 raw = present ? raw_weight(boost, margin, number_of(state.greatest_key[group])) : 0;
  UInt64 summand = raw;
  if (step == Step::kShares && present) {
    const uint32_t weight = weight_share(raw, state.raw_sum[group], weight_total(boost) / n_groups);
    round.weights[sample] = weight;
    round.gradients[sample] = weight_gradient(boost, margin, weight);
    summand = weight;
  }
  const UInt64 sum = warp_sum(summand);
  if (lane_index() == 0)
    atomicAdd(step == Step::kRawSum ? &state.raw_sum[group] : &state.weight_sum, sum);
}

// One block.
__global__ void __launch_bounds__(kSelectThreads) find_least_active(Round round) {
  const uint32_t total = uint32_t(round.state->weight_sum);
  const uint32_t to_drop = weight_to_drop(round.rules.trim, total);
  if (to_drop == 0) return;
  const uint32_t* weights = round.weights;
  const Ranked last = select_key(round.counts.fitted(), 4, to_drop,
                                 [=](int i) { return Item{weights[i], weights[i]}; });
  if (threadIdx.x == 0)
    round.state->least_active =
        least_active_weight(uint32_t(last.key), last.below + last.at, to_drop, total);
}

__device__ void add_across_warp(int32_t* total, int32_t value) {
  const int32_t sum = warp_sum(value);
  if (lane_index() == 0 && sum != 0) atomicAdd(total, sum);
}

// Moves the node's samples to its children, as the detector would.
__global__ void __launch_bounds__(kThreads)
    move_samples(Round round, SampleIntegrals all, int number, int node) {
  Branch& branch = round.branches[number];
  if (!branch.found) return;
  const size_t sample = thread_in_grid();
  if (sample == 0) link(round.branches, node, number);
  int side = -1;
  NodeSums own = {};
  if (sample < size_t(all.count) && round.nodes[sample] == node) {
    side = !goes_left(SampleWindow(all, sample), branch.test, all.norms != nullptr);
    round.nodes[sample] = 2 * number + 1 + side;
    if (sample < size_t(round.counts.fitted())) {
      const uint32_t weight = round.weights[sample];
      own = sums_of_sample(sample < size_t(round.counts.positives),
                           weight >= round.state->least_active, weight, round.gradients[sample]);
    }
  }
  for (int to = 0; to < 2; ++to) {
    NodeSums& sums = branch.sides[to];
    const NodeSums more = to == side ? own : NodeSums{};
    add_across_warp(&sums.samples, more.samples);
    add_across_warp(&sums.positive_weight, more.positive_weight);
    add_across_warp(&sums.negative_weight, more.negative_weight);
    add_across_warp(&sums.gradient, more.gradient);
    add_across_warp(&sums.whole_positive_weight, more.whole_positive_weight);
    add_across_warp(&sums.whole_negative_weight, more.whole_negative_weight);
  }
}

// One block. It also sends every sample back to the root, for the next round.
__global__ void __launch_bounds__(kSelectThreads) end_round(Round round, int n_branches, int rank) {
  const Counts counts = round.counts;
  if (threadIdx.x == 0) set_leaves(round.branches, n_branches, round.rules);
  __syncthreads();
  for (int i = threadIdx.x; i < counts.all(); i += kSelectThreads) {
    round.scores[i] += leaf_of(round.branches, round.nodes[i]);
    round.nodes[i] = 0;
  }
  __syncthreads();
  const double* rated = round.scores + counts.first_rated();
  const Ranked found =
      select_key(counts.n_rated(), 8, rank + 1, [=](int i) { return Item{key_of(rated[i]), 1}; });
  const float threshold = float(number_of(found.key));
  Counts own = {};
  for (int i = threadIdx.x; i < counts.all(); i += kSelectThreads) {
    const bool passed = passes(round.scores[i], threshold);
    own.positives += passed && i < counts.positives;
    own.negatives += passed && i >= counts.positives && i < counts.fitted();
    own.held_out += passed && i >= counts.fitted();
  }
  OperatingPoint& point = round.state->point;
  add_across_warp(&point.passing.positives, own.positives);
  add_across_warp(&point.passing.negatives, own.negatives);
  add_across_warp(&point.passing.held_out, own.held_out);
  if (threadIdx.x == 0) point.threshold = threshold;
}

size_t state_bytes(size_t n_branches) { return sizeof(RoundState) + n_branches * sizeof(Branch); }

}  // namespace

Booster::Booster(Stream stream, const Pixels& patches, Counts counts, const double* scores,
                 bool haar, bool tilted, BoostRules rules)
    : stream_(stream),
      samples_(stream, patches, haar, tilted),
      scores_(stream.upload(scores, counts.all())),
      nodes_(stream.allocate<int32_t>(counts.all())),
      weights_(stream.allocate<uint32_t>(counts.fitted())),
      gradients_(stream.allocate<uint32_t>(counts.fitted())),
      state_(stream.allocate<char>(state_bytes((size_t(1) << rules.max_depth) - 1))),
      round_{counts,
             rules,
             scores_.data,
             nodes_.data,
             weights_.data,
             gradients_.data,
             reinterpret_cast<RoundState*>(state_.data),
             reinterpret_cast<Branch*>(state_.data + sizeof(RoundState))},
      amounts_() {
  stream.clear(nodes_.data, nodes_.size * sizeof(int32_t));
}

void Booster::weigh() {
  stream_.clear(state_.data, state_.size);
  const dim3 grid(blocks_for(counts().fitted(), kThreads), rules().balance ? 2 : 1);
  for (const Step step : {Step::kGreatest, Step::kRawSum, Step::kShares})
    launch(stream_, weigh_step, grid, kThreads, round_, step);
  launch(stream_, find_least_active, 1, kSelectThreads, round_);
}

void Booster::partition(int branch, int node) {
  amounts_ = {};
  launch(stream_, move_samples, blocks_for(counts().all(), kThreads), kThreads, round_,
         samples_.integrals(), branch, node);
}

std::vector<Branch> Booster::branches(int count) const {
  return stream_.fetch(Span<Branch>{round_.branches, size_t(count)});
}

std::pair<std::vector<Branch>, OperatingPoint> Booster::finish(int n_branches, int rank) {
  launch(stream_, end_round, 1, kSelectThreads, round_, n_branches, rank);
  const Download copy = stream_.download(state_.data, state_bytes(n_branches));
  const RoundState* state = copy.wait<RoundState>();
  const auto* found = reinterpret_cast<const Branch*>(state + 1);
  return {{found, found + n_branches}, state->point};
}

}  // namespace cascade::gpu
