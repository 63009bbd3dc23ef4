// Checked launches, and operations across a warp.
#pragma once

#include <cuda_runtime.h>

#include <new>

#include "cuda/device.hpp"

namespace cascade::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;
using UInt64 = unsigned long long;  // the 64-bit type that CUDA's atomics take

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  if (error == cudaErrorMemoryAllocation) throw OutOfMemory(cudaGetErrorString(error));
  throw Failure(cudaGetErrorString(error));
}

// Every call to CUDA needs one of these, or it may make a context on the first GPU.
// A thread has one current context for all libraries, so the caller gets its own back, or none.
// Setting the earlier device again would not do: that makes a context there, and replaces one that
// the caller made itself.
class CurrentDevice {
 public:
  CurrentDevice(int device, std::nothrow_t);
  explicit CurrentDevice(int device) : CurrentDevice(device, std::nothrow) { check(error_); }
  CurrentDevice(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  void* before_;
  cudaError_t error_;
};

inline unsigned blocks_for(size_t count, size_t per_block) {
  const size_t blocks = (count + per_block - 1) / per_block;
  require(blocks <= INT32_MAX, "the work does not fit one launch");
  return unsigned(blocks);
}

// An empty grid is no error, but no work.
template <class... Parameters, class... Arguments>
void launch(const Stream& stream, void (*kernel)(Parameters...), dim3 grid, int threads,
            Arguments... arguments) {
  if (grid.x == 0 || grid.y == 0) return;
  cudaLaunchConfig_t config = {};
  config.gridDim = grid;
  config.blockDim = dim3(threads);
  config.stream = reinterpret_cast<cudaStream_t>(stream.handle());
  const CurrentDevice current(stream.device());
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

__device__ inline int lane_index() { return threadIdx.x % kWarp; }
__device__ inline int warp_index() { return threadIdx.x / kWarp; }
__device__ inline size_t thread_in_grid() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// All 32 lanes must call the functions below together.

template <class T>
__device__ T warp_sum(T value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(kAllLanes, value, bit);
  return value;
}

template <class T>
__device__ T warp_max(T value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) {
    const T other = __shfl_xor_sync(kAllLanes, value, bit);
    if (other > value) value = other;
  }
  return value;
}

// The sum over this lane and those before it.
template <class T>
__device__ T warp_running_sum(T value) {
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

// Two votes per lane: the first fills bits 0 to 31, the second bits 32 to 63.
__device__ inline UInt64 warp_votes(bool first, bool second) {
  const UInt64 low = __ballot_sync(kAllLanes, first);
  return low | UInt64(__ballot_sync(kAllLanes, second)) << kWarp;
}

}  // namespace cascade::gpu
