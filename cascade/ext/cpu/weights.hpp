// The weights of a round, by the rules of core/weights.hpp, and the order in which to sum them.
#pragma once

#include "core/tree.hpp"
#include "cpu/kernels.hpp"

namespace cascade {

// Samples of one class that follow each other: what a thread takes at a time.
struct Chunk {
  int first, end, side;  // side 0 holds the positives, 1 the negatives and 2 the held-out samples
};

class Weights {
 public:
  Weights(Counts, BoostRules, int threads);

  void update(const std::vector<double>& scores);
  bool active(int sample) const { return weights[sample] >= least_active_; }
  std::vector<uint32_t> trimmed() const;  // with 0 for the samples that are not active

  // The active samples that are in this node. It is valid until the next call.
  Search search_in(const std::vector<int32_t>& nodes, int node, SplitRule);

  std::vector<Chunk> chunks;
  std::vector<uint32_t> weights, gradients;

 private:
  static constexpr int kTiers = 5;
  // A weight's rank is the leading bits of its float, which orders weights without a sort.
  static constexpr int kRanks = 256;
  struct ChunkSums {
    double greatest_exponent;
    uint64_t raw_sum;
    uint32_t by_rank[kRanks];
    int in_tier[kTiers + 1];  // the last are those that take no part
    double tier_gains[kTiers + 1];
  };

  template <class Work>
  void for_each_chunk(Work);
  uint32_t find_least_active() const;

  BoostRules rules_;
  int threads_;
  uint32_t least_active_ = 0;
  std::vector<ChunkSums> sums_;  // per chunk of fitted samples
  std::vector<uint64_t> raw_;
  std::vector<uint8_t> ranks_, tier_of_;
  std::vector<int32_t> tiered_samples_;
  std::vector<uint32_t> tiered_weights_, tiered_gradients_;
  Tier tiers_[kTiers];
};

}  // namespace cascade
