// For each chunk of boxes in score order: a bitmask of who would suppress whom, one block that
// walks it, and then the chunk's kept boxes against all later boxes. The host waits only at the
// end.
#include "cuda/nms.hpp"

#include "core/iou.hpp"
#include "cuda/launch.cuh"

namespace cascade::gpu {
namespace {

constexpr int kChunk = 4096;  // so that the mask takes 2 MiB however many boxes there are
constexpr int kTile = 64;
constexpr int kThreads = 256;
constexpr int kSettleThreads = 1024;
// Up to here, counting each box's betters takes less time than the launches of a merge sort.
constexpr size_t kMostBoxesInOneRun = 8192;
constexpr int kRun = 1024;

template <class T>
struct Entry {
  Box<T> box;
  int64_t group;
};

template <class T>
struct Input {
  const T* dets;
  const int64_t* classes;
  int count;

  __device__ Entry<T> entry(int64_t row) const {
    const T* own = dets + 5 * row;
    return {{own[0], own[1], own[2], own[3]}, classes ? classes[row] : 0};
  }
  // A NaN is reported later. Until then it must not give two boxes the same rank.
  __device__ T score(int64_t row) const {
    const T value = dets[5 * row + 4];
    return value == value ? value : T(0);
  }
  __device__ bool better(int a, int b) const {
    return score(a) > score(b) || (score(a) == score(b) && a < b);
  }
};

template <class T>
struct Chunk {
  OverlapRule<T> rule;
  const Entry<T>* boxes;  // in score order, from the chunk's first on, as are the next two
  const int32_t* order;
  bool* standing;
  int count;
  uint64_t* mask;   // [tile, box]: the earlier boxes in the tile that would suppress the box
  int32_t* n_kept;  // before this chunk, then after it
};

// Most pairs do not touch, and need no division.
template <class T>
__device__ bool suppresses(const OverlapRule<T>& rule, const Entry<T>& a, const Entry<T>& b) {
  const T shared = rule.intersection(a.box, b.box);
  return a.group == b.group && (shared > 0 || rule.threshold < 0) &&
         rule.exceeded(shared, rule.area(a.box), rule.area(b.box));
}

// Sorts each run of the rows, with a warp per box.
template <class T>
__global__ void __launch_bounds__(kThreads) count_betters(Input<T> input, int run, int32_t* order) {
  const int box = int(thread_in_grid() / kWarp);
  if (box >= input.count) return;
  const int first = box / run * run, end = lesser(first + run, input.count);
  int betters = 0;
  for (int other = first + lane_index(); other < end; other += kWarp)
    betters += input.better(other, box);
  betters = warp_sum(betters);
  if (lane_index() == 0) order[first + betters] = box;
}

// Merges pairs of sorted runs: each box counts its betters in the other run by bisection.
template <class T>
__global__ void __launch_bounds__(kThreads)
    merge_runs(Input<T> input, size_t run, const int32_t* from, int32_t* to) {
  const size_t position = thread_in_grid(), count = input.count;
  if (position >= count) return;
  const size_t other = lesser((position / run ^ 1) * run, count);
  size_t low = other, high = lesser(other + run, count);
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (input.better(from[middle], from[position])) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  to[position / (2 * run) * (2 * run) + position % run + (low - other)] = from[position];
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    gather_boxes(Input<T> input, const int32_t* order, Entry<T>* boxes, bool* standing,
                 int32_t* rows_from_nan) {
  const size_t position = thread_in_grid();
  if (position >= size_t(input.count)) return;
  const int64_t row = order[position];
  boxes[position] = input.entry(row);
  standing[position] = true;
  for (int column = 0; column < 5; ++column) {
    const T value = input.dets[5 * row + column];
    if (value != value) atomicMax(rows_from_nan, int32_t(input.count - row));
  }
}

// A block per pair of tiles. It leaves out the boxes that an earlier chunk has suppressed.
template <class T>
__global__ void __launch_bounds__(kTile) fill_mask(Chunk<T> chunk) {
  const int tile = blockIdx.y;
  if (blockIdx.y > blockIdx.x) return;
  __shared__ Entry<T> earlier[kTile];
  __shared__ bool standing[kTile];
  const int loaded = tile * kTile + threadIdx.x;
  if (loaded < chunk.count) {
    earlier[threadIdx.x] = chunk.boxes[loaded];
    standing[threadIdx.x] = chunk.standing[loaded];
  }
  __syncthreads();
  const int own = blockIdx.x * kTile + threadIdx.x;
  if (own >= chunk.count || !chunk.standing[own]) return;
  const Entry<T> box = chunk.boxes[own];
  const int n_earlier = lesser(kTile, own - tile * kTile);
  uint64_t word = 0;
  for (int i = 0; i < n_earlier; ++i)
    if (standing[i] && suppresses(chunk.rule, earlier[i], box)) word |= uint64_t(1) << i;
  chunk.mask[tile * chunk.count + own] = word;
}

// Which boxes of a tile are kept, by one warp with two boxes to a lane. A box is settled once all
// that threaten it are, so each round settles at least the first open one, and usually most.
__device__ UInt64 settle_tile(const uint64_t* threats, const bool* standing, int n_boxes) {
  const int low = lane_index(), high = low + kWarp;
  const bool low_open = low < n_boxes && standing[low];
  const bool high_open = high < n_boxes && standing[high];
  // Only earlier boxes count, so that the loop ends even on a GPU that gets the mask wrong.
  const UInt64 low_threats = low_open ? threats[low] & ((UInt64(1) << low) - 1) : 0;
  const UInt64 high_threats = high_open ? threats[high] & ((UInt64(1) << high) - 1) : 0;
  UInt64 kept = 0;
  for (UInt64 open = warp_votes(low_open, high_open); open != 0;) {
    kept |= open & warp_votes(!(low_threats & (open | kept)), !(high_threats & (open | kept)));
    open &= ~kept & ~warp_votes((low_threats & kept) != 0, (high_threats & kept) != 0);
  }
  return kept;
}

// One block walks the mask, tile by tile.
template <class T>
__global__ void __launch_bounds__(kSettleThreads) settle_chunk(Chunk<T> chunk, int64_t* kept) {
  constexpr int kPerThread = kChunk / kSettleThreads;
  __shared__ bool standing[kChunk];
  __shared__ UInt64 tile_kept;
  for (int box = threadIdx.x; box < chunk.count; box += kSettleThreads)
    standing[box] = chunk.standing[box];
  int n_kept = chunk.n_kept[0];
  __syncthreads();
  for (int first = 0; first < chunk.count; first += kTile) {
    const uint64_t* mask = chunk.mask + first / kTile * chunk.count;
    UInt64 threats[kPerThread];  // loaded while the first warp is busy
    for (int i = 0; i < kPerThread; ++i) {
      const int box = first + i * kSettleThreads + threadIdx.x;
      threats[i] = box < chunk.count && standing[box] ? mask[box] : 0;
    }
    if (warp_index() == 0) {
      const UInt64 word = settle_tile(mask + first, standing + first, chunk.count - first);
      if (threadIdx.x == 0) tile_kept = word;
    }
    __syncthreads();
    const UInt64 winners = tile_kept;
    if (threadIdx.x < kTile && (winners >> threadIdx.x & 1))
      kept[n_kept + __popcll(winners & ((UInt64(1) << threadIdx.x) - 1))] =
          chunk.order[first + threadIdx.x];
    for (int i = 0; i < kPerThread; ++i)
      if (threats[i] & winners) standing[first + i * kSettleThreads + threadIdx.x] = false;
    n_kept += __popcll(winners);
    __syncthreads();
  }
  if (threadIdx.x == 0) chunk.n_kept[1] = n_kept;
}

// A thread per box after the chunk.
template <class T>
__global__ void __launch_bounds__(kThreads)
    suppress_later(Chunk<T> chunk, size_t n_later, Input<T> input, const int64_t* kept) {
  __shared__ Entry<T> winners[kThreads];
  const size_t own = chunk.count + thread_in_grid();
  bool open = thread_in_grid() < n_later && chunk.standing[own];
  const Entry<T> box = open ? chunk.boxes[own] : Entry<T>{};
  const int end = chunk.n_kept[1];
  for (int first = chunk.n_kept[0]; first < end; first += kThreads) {
    const int n_winners = lesser(kThreads, end - first);
    if (int(threadIdx.x) < n_winners) winners[threadIdx.x] = input.entry(kept[first + threadIdx.x]);
    __syncthreads();
    for (int i = 0; open && i < n_winners; ++i)
      if (suppresses(chunk.rule, winners[i], box)) chunk.standing[own] = open = false;
    __syncthreads();
  }
}

// The rows by falling score, ties in input order.
template <class T>
Buffer<int32_t> sorted_rows(const Stream& stream, Input<T> input) {
  const size_t count = input.count;
  size_t run = count <= kMostBoxesInOneRun ? kMostBoxesInOneRun : kRun;
  auto order = stream.allocate<int32_t>(count);
  launch(stream, count_betters<T>, blocks_for(count * kWarp, kThreads), kThreads, input, int(run),
         order.data);
  for (; run < count; run *= 2) {
    const auto merged = stream.allocate<int32_t>(count);
    launch(stream, merge_runs<T>, blocks_for(count, kThreads), kThreads, input, run, order.data,
           merged.data);
    order = merged;
  }
  return order;
}

}  // namespace

template <class T>
size_t nms(const Stream& stream, const T* dets, const int64_t* classes, size_t count,
           double iou_thr, int offset, int64_t* kept) {
  require(count <= INT32_MAX - kMostBoxesInOneRun, "there are more than 2^31 boxes");
  const Input<T> input{dets, classes, int(count)};
  const size_t widest = lesser<size_t>(count, kChunk);
  const auto order = sorted_rows(stream, input);
  const auto boxes = stream.allocate<Entry<T>>(count);
  const auto standing = stream.allocate<bool>(count);
  const auto mask = stream.allocate<uint64_t>(widest * blocks_for(widest, kTile));
  // The rows from the first NaN on, then the number kept before each chunk and after the last.
  const auto status = stream.allocate<int32_t>(2 + blocks_for(count, kChunk));
  stream.clear(status.data, status.size * sizeof(int32_t));
  launch(stream, gather_boxes<T>, blocks_for(count, kThreads), kThreads, input, order.data,
         boxes.data, standing.data, status.data);
  for (size_t first = 0; first < count; first += kChunk) {
    const Chunk<T> chunk{{T(iou_thr), T(offset)},
                         boxes.data + first,
                         order.data + first,
                         standing.data + first,
                         int(lesser(widest, count - first)),
                         mask.data,
                         status.data + 1 + first / kChunk};
    const unsigned n_tiles = blocks_for(chunk.count, kTile);
    const size_t n_later = count - first - chunk.count;
    launch(stream, fill_mask<T>, dim3(n_tiles, n_tiles), kTile, chunk);
    launch(stream, settle_chunk<T>, 1, kSettleThreads, chunk, kept);
    launch(stream, suppress_later<T>, blocks_for(n_later, kThreads), kThreads, chunk, n_later,
           input, kept);
  }
  const std::vector<int32_t> found = stream.fetch(status.span());
  if (found[0])
    throw std::invalid_argument("dets has a NaN in row " + std::to_string(count - found[0]) +
                                "; drop such rows first");
  return found.back();
}

template size_t nms(const Stream&, const float*, const int64_t*, size_t, double, int, int64_t*);
template size_t nms(const Stream&, const double*, const int64_t*, size_t, double, int, int64_t*);

}  // namespace cascade::gpu
