#include "cpu/weights.hpp"

#include <cstring>
#include <numeric>

#include "cpu/parallel.hpp"

namespace cascade {
namespace {

// The shares of a chunk's weight at which the tiers end. A feature can be dropped only once the
// weight that is left is less than its shortfall, which is seldom so before two thirds.
constexpr double kTierEnds[] = {0.66, 0.75, 0.83, 0.91};

uint8_t rank_of(uint32_t weight) {
  const float value = float(int32_t(weight));
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return uint8_t((bits - 0x3f800000) >> 20);
}

}  // namespace

Weights::Weights(Counts counts, BoostRules rules, int threads)
    : weights(counts.fitted()),
      gradients(weights.size()),
      rules_(rules),
      threads_(threads),
      raw_(weights.size()),
      ranks_(weights.size()),
      tier_of_(weights.size()),
      tiered_samples_(weights.size()),
      tiered_weights_(weights.size()),
      tiered_gradients_(weights.size()) {
  const int ends[] = {0, counts.positives, counts.fitted(), counts.all()};
  const int size = int(range_size(counts.fitted(), threads, 16 * kMostLanes, 4096));
  for (int side = 0; side < 3; ++side) {
    if (side == 2) sums_.resize(chunks.size());
    for (int first = ends[side]; first < ends[side + 1]; first += size)
      chunks.push_back({first, std::min(first + size, ends[side + 1]), side});
  }
}

template <class Work>
void Weights::for_each_chunk(Work work) {
  parallel_for(sums_.size(), threads_, [&](size_t c, int) { work(chunks[c], sums_[c]); });
}

void Weights::update(const std::vector<double>& scores) {
  const Boost boost = rules_.boost;
  auto margin = [&](Chunk chunk, int i) { return chunk.side ? -scores[i] : scores[i]; };
  auto group = [&](Chunk chunk) { return rules_.balance ? chunk.side : 0; };
  for_each_chunk([&](Chunk chunk, ChunkSums& sums) {
    double least = INFINITY;
    for (int i = chunk.first; i < chunk.end; ++i) least = std::min(least, margin(chunk, i));
    sums.greatest_exponent = weight_exponent(boost, least);
  });
  double greatest[2] = {-INFINITY, -INFINITY};
  for (size_t c = 0; c < sums_.size(); ++c)
    greatest[group(chunks[c])] = std::max(greatest[group(chunks[c])], sums_[c].greatest_exponent);
  for_each_chunk([&](Chunk chunk, ChunkSums& sums) {
    uint64_t sum = 0;
    for (int i = chunk.first; i < chunk.end; ++i)
      sum += raw_[i] = raw_weight(boost, margin(chunk, i), greatest[group(chunk)]);
    sums.raw_sum = sum;
  });
  uint64_t raw_sums[2] = {};
  for (size_t c = 0; c < sums_.size(); ++c) raw_sums[group(chunks[c])] += sums_[c].raw_sum;
  const uint32_t total = weight_total(boost) / (rules_.balance ? 2 : 1);
  for_each_chunk([&](Chunk chunk, ChunkSums& sums) {
    std::fill_n(sums.by_rank, kRanks, 0);
    for (int i = chunk.first; i < chunk.end; ++i) {
      const uint32_t weight = weights[i] = weight_share(raw_[i], raw_sums[group(chunk)], total);
      gradients[i] = weight_gradient(boost, margin(chunk, i), weight);
      sums.by_rank[ranks_[i] = rank_of(weight)] += weight;
    }
  });
  least_active_ = find_least_active();
}

uint32_t Weights::find_least_active() const {
  uint32_t by_rank[kRanks] = {};
  for (const ChunkSums& sums : sums_)
    for (int rank = 0; rank < kRanks; ++rank) by_rank[rank] += sums.by_rank[rank];
  const uint32_t total = std::accumulate(by_rank, by_rank + kRanks, 0u);
  const uint32_t to_drop = weight_to_drop(rules_.trim, total);
  if (to_drop == 0) return 0;
  uint32_t through = 0;
  int rank = 0;
  while (through + by_rank[rank] < to_drop) through += by_rank[rank++];
  std::vector<uint32_t> of_rank;
  const uint8_t *const ranks = ranks_.data(), *const ranks_end = ranks + ranks_.size();
  for (auto* at = ranks; (at = (const uint8_t*)std::memchr(at, rank, ranks_end - at)); ++at)
    of_rank.push_back(weights[at - ranks]);
  // Quickselect, for the weight at which the sum of the lightest reaches `to_drop`.
  for (auto first = of_rank.begin(), end = of_rank.end();;) {
    const uint32_t pivot = first[(end - first) / 2];
    const auto equal = std::partition(first, end, [&](uint32_t w) { return w < pivot; });
    if (std::accumulate(first, equal, through) >= to_drop) {
      end = equal;
      continue;
    }
    const auto heavier = std::partition(equal, end, [&](uint32_t w) { return w == pivot; });
    through = std::accumulate(first, heavier, through);
    if (through >= to_drop) return least_active_weight(pivot, through, to_drop, total);
    first = heavier;
  }
}

std::vector<uint32_t> Weights::trimmed() const {
  std::vector<uint32_t> result(weights);
  for (uint32_t& weight : result) weight = weight >= least_active_ ? weight : 0;
  return result;
}

// Within a tier the samples keep their order, so that a row of codes is read forwards.
Search Weights::search_in(const std::vector<int32_t>& nodes, int node, SplitRule rule) {
  for_each_chunk([&](Chunk chunk, ChunkSums& sums) {
    uint32_t heavier[kRanks], total = 0;
    for (int rank = kRanks; rank-- > 0; total += sums.by_rank[rank]) heavier[rank] = total;
    std::fill_n(sums.in_tier, kTiers + 1, 0);
    std::fill_n(sums.tier_gains, kTiers + 1, 0);
    for (int i = chunk.first; i < chunk.end; ++i) {
      const double through = heavier[ranks_[i]] += weights[i];
      int tier = 0;
      for (const double end : kTierEnds) tier += through > end * total;
      tier_of_[i] = uint8_t(tier = nodes[i] == node && active(i) ? tier : kTiers);
      ++sums.in_tier[tier];
      sums.tier_gains[tier] +=
          bin_gain_bound(rule.discrete, int32_t(weights[i]), int32_t(gradients[i]));
    }
  });
  int start = 0;
  double gains[kTiers + 1] = {};
  for (int tier = 0; tier <= kTiers; ++tier) {
    int ends[3] = {start, start, start};
    for (size_t c = 0; c < sums_.size(); ++c) {
      start += std::exchange(sums_[c].in_tier[tier], start);
      ends[1 + chunks[c].side] = start;
      gains[tier] += sums_[c].tier_gains[tier];
    }
    if (tier < kTiers) tiers_[tier] = {{ends[0], ends[1], ends[2]}, 0};
  }
  for (int tier = 0; tier < kTiers; ++tier)
    tiers_[tier].remaining_gain = float(std::accumulate(gains + tier + 1, gains + kTiers, 0.0));
  for_each_chunk([&](Chunk chunk, ChunkSums& sums) {
    for (int i = chunk.first; i < chunk.end; ++i) {
      const int to = sums.in_tier[tier_of_[i]]++;
      tiered_samples_[to] = i, tiered_weights_[to] = weights[i];
      tiered_gradients_[to] = gradients[i];
    }
  });
  const auto& own_gradients = rules_.boost == Boost::kLogit ? tiered_gradients_ : tiered_weights_;
  return {tiered_samples_.data(),
          tiered_weights_.data(),
          own_gradients.data(),
          tiers_,
          kTiers,
          rule,
          nullptr};
}

}  // namespace cascade
