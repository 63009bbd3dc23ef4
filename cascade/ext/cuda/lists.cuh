// Finds which of a batch's frames or levels an item belongs to.
#pragma once

#include "cuda/candidates.hpp"
#include "cuda/launch.cuh"

namespace cascade::gpu {

// The index of the last part whose `number` is at most this one.
template <class Part>
__device__ int part_of(Span<Part> parts, int64_t number) {
  int low = 0, high = int(parts.size);
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    (parts.data[middle].number <= number ? low : high) = middle;
  }
  return low;
}

// A candidate among those of its frame.
struct Member {
  cascade_candidate* list;
  int32_t count, index, frame;
};

__device__ inline Member member_of(const Lists& lists, int64_t number) {
  const int frame = part_of(lists.lists, number);
  const List list = lists.lists.data[frame];
  return {lists.all + list.first, list.count, int32_t(number - list.number), frame};
}

inline Buffer<int32_t> zeros(const Stream& stream, size_t count) {
  const auto buffer = stream.allocate<int32_t>(count);
  stream.clear(buffer.data, count * sizeof(int32_t));
  return buffer;
}

}  // namespace cascade::gpu
