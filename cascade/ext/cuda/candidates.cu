// Whatever drops or reorders candidates writes them to new lists, and the host waits for the
// counts.
#include "cuda/lists.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;

// An order says which candidates stay, and which come first. Equal ones keep their places.
struct ByPlace {
  __device__ static bool stays(const cascade_candidate& one) { return !one.label; }
  __device__ static bool precedes(const cascade_candidate& a, const cascade_candidate& b) {
    return cascade_is_before(&a, &b);
  }
};

struct Winners : ByPlace {
  __device__ static bool precedes(const cascade_candidate&, const cascade_candidate&) {
    return false;
  }
};

struct ByConfidence {
  __device__ static bool stays(const cascade_candidate& one) {
    return one.confidence >= CASCADE_LEAST_CONFIDENCE;
  }
  __device__ static bool precedes(const cascade_candidate& a, const cascade_candidate& b) {
    return a.confidence > b.confidence;
  }
};

// A warp counts those that come before its candidate.
template <class Order>
__global__ void __launch_bounds__(kThreads)
    rearrange(Lists lists, cascade_candidate* out, int32_t* counts) {
  const size_t number = thread_in_grid() / kWarp;
  if (number >= lists.total) return;
  const Member own = member_of(lists, number);
  const cascade_candidate one = own.list[own.index];
  if (!Order::stays(one)) return;
  int before = 0;
  for (int i = lane_index(); i < own.count; i += kWarp) {
    const cascade_candidate& other = own.list[i];
    before += Order::stays(other) &&
              (i < own.index ? !Order::precedes(one, other) : Order::precedes(other, one));
  }
  before = warp_sum(before);
  if (lane_index() != 0) return;
  out[number - own.index + before] = one;
  atomicAdd(&counts[own.frame], 1);
}

__global__ void __launch_bounds__(kThreads) mark_losers(Lists lists) {
  if (thread_in_grid() >= lists.total) return;
  const Member own = member_of(lists, thread_in_grid());
  cascade_mark_losers(own.list, own.count, own.index);
}

__global__ void __launch_bounds__(kThreads) absorb_losers(Lists lists) {
  if (thread_in_grid() >= lists.total) return;
  const Member own = member_of(lists, thread_in_grid());
  if (!own.list[own.index].label) cascade_absorb(own.list, own.count, own.index);
}

// Greedy NMS, with a block for each frame. A suppressed box loses its confidence.
__global__ void __launch_bounds__(kThreads)
    merge_boxes(Lists lists, int32_t overlap, int32_t* all_winners) {
  const List list = lists.lists.data[blockIdx.x];
  cascade_candidate* boxes = lists.all + list.first;
  int32_t* winners =
      all_winners + list.number;  // of each box: the one that suppressed it, or itself
  for (int i = threadIdx.x; i < list.count; i += kThreads) winners[i] = i;
  __syncthreads();
  for (int best = 0; best < list.count; ++best) {
    if (winners[best] != best) continue;
    for (int i = best + 1 + threadIdx.x; i < list.count; i += kThreads)
      if (winners[i] == i && cascade_overlap_above(boxes[best].edges, boxes[i].edges, overlap))
        winners[i] = best;
    __syncthreads();
  }
  for (int best = threadIdx.x; best < list.count; best += kThreads) {
    if (winners[best] != best) continue;
    cascade_average sums = {};
    for (int i = best; i < list.count; ++i) {
      if (winners[i] != best) continue;
      cascade_add_if_close(&sums, &boxes[best], &boxes[i], overlap);
      if (i != best) boxes[i].confidence = 0;
    }
    cascade_take_average(&sums, &boxes[best]);
  }
}

// A block for each frame.
__global__ void __launch_bounds__(kThreads) score_boxes(Lists lists, cascade_refiner refiner) {
  const List list = lists.lists.data[blockIdx.x];
  cascade_candidate* boxes = lists.all + list.first;
  for (int i = threadIdx.x; i < list.count; i += kThreads) cascade_weigh(&refiner, &boxes[i]);
  __syncthreads();
  for (int i = threadIdx.x; i < list.count; i += kThreads) cascade_score(boxes, list.count, i);
}

}  // namespace

Candidates::Candidates(const Stream& stream,
                       const std::vector<std::vector<cascade_candidate>>& by_frame)
    : stream_(stream) {
  std::vector<cascade_candidate> all;
  for (const auto& own : by_frame) {
    lists_.push_back({int64_t(all.size()), 0, int32_t(own.size())});
    all.insert(all.end(), own.begin(), own.end());
  }
  all_ = stream.upload(all);
  number_lists();
}

Candidates::Candidates(const Stream& stream, Buffer<cascade_candidate> all, std::vector<List> rooms,
                       const Buffer<int32_t>& counts)
    : stream_(stream), all_(std::move(all)), lists_(std::move(rooms)) {
  const std::vector<int32_t> used = stream.fetch(counts.span());
  for (size_t frame = 0; frame < lists_.size(); ++frame) {
    if (used[frame] < 0 || used[frame] > lists_[frame].count)
      throw Failure("the GPU miscounted the candidates");
    lists_[frame].count = used[frame];
  }
  number_lists();
}

void Candidates::number_lists() {
  for (List& list : lists_) list.number = int64_t(total_), total_ += list.count;
  table_ = stream_.upload(lists_);
}

std::vector<std::vector<cascade_candidate>> Candidates::fetch() const {
  const std::vector<cascade_candidate> all = stream_.fetch(all_.span());
  std::vector<std::vector<cascade_candidate>> by_frame;
  for (const List& list : lists_)
    by_frame.emplace_back(all.begin() + list.first, all.begin() + list.first + list.count);
  return by_frame;
}

template <class Order>
Candidates Candidates::rearranged() const {
  const auto out = stream_.allocate<cascade_candidate>(total_);
  const auto counts = zeros(stream_, n_frames());
  launch(stream_, rearrange<Order>, blocks_for(total_ * kWarp, kThreads), kThreads, on_device(),
         out.data, counts.data);
  std::vector<List> rooms = lists_;
  for (List& room : rooms) room.first = room.number;
  return {stream_, out, rooms, counts};
}

Candidates Candidates::thinned() const {
  const Candidates sorted = rearranged<ByPlace>();
  launch(stream_, mark_losers, blocks_for(total_, kThreads), kThreads, sorted.on_device());
  launch(stream_, absorb_losers, blocks_for(total_, kThreads), kThreads, sorted.on_device());
  return sorted.rearranged<Winners>();
}

Candidates Candidates::merged(int32_t overlap) const {
  const Candidates ranked = rearranged<ByConfidence>();
  const auto winners = stream_.allocate<int32_t>(total_);
  launch(stream_, merge_boxes, unsigned(n_frames()), kThreads, ranked.on_device(), overlap,
         winners.data);
  return ranked.rearranged<ByConfidence>();
}

Candidates Candidates::scored(const cascade_refiner& refiner) const {
  launch(stream_, score_boxes, unsigned(n_frames()), kThreads, on_device(), refiner);
  return rearranged<ByConfidence>();
}

}  // namespace cascade::gpu
