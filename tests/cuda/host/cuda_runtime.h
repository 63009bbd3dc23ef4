// Stands in for CUDA's header, so that a plain C++ compiler builds the kernels to run on the host.
// It has only what the kernels use. See launcher.cpp for how a block's threads take turns.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ static  // one block runs at a time

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

using cudaStream_t = struct HostStream*;
using cudaEvent_t = struct HostEvent*;
using cudaError_t = const char*;  // the message
constexpr cudaError_t cudaSuccess = nullptr;
extern const cudaError_t cudaErrorMemoryAllocation;

namespace host_launcher {
cudaError_t run(dim3 grid, dim3 block, const std::function<void()>& thread);
cudaError_t queue_kernel(cudaStream_t, const void* kernel, dim3 grid, dim3 block,
                         std::function<void()> thread);
void* driver_function(const char* name);
// From now on, a bad address in a kernel is an error, as it is on a GPU.
void survive_bad_addresses();
void barrier();
// Waits for all 32 lanes of the warp, and returns what each of them gave.
const uint64_t* exchange(unsigned mask, uint64_t value);

template <class T>
T from_lane(unsigned mask, T value, unsigned lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, exchange(mask, bits) + lane % 32, sizeof value);
  return value;
}
}  // namespace host_launcher

inline void __syncthreads() { host_launcher::barrier(); }
inline void __syncwarp(unsigned mask = ~0u) { host_launcher::exchange(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int vote) {
  const uint64_t* votes = host_launcher::exchange(mask, vote != 0);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane]) << lane;
  return bits;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return host_launcher::from_lane(mask, value, lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return host_launcher::from_lane(mask, value, threadIdx.x ^ bits);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return host_launcher::from_lane(mask, value, lane >= distance ? lane - distance : lane);
}

template <class T>
T atomicAdd(T* at, T value) {
  const T old = *at;
  *at = old + value;
  return old;
}

template <class T>
T atomicMax(T* at, T value) {
  const T old = *at;
  if (value > old) *at = value;
  return old;
}

template <class T>
T atomicCAS(T* at, T expected, T value) {
  const T old = *at;
  if (old == expected) *at = value;
  return old;
}

inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const std::tuple<Parameters...> copies(arguments...);
  return host_launcher::queue_kernel(config->stream, reinterpret_cast<const void*>(kernel),
                                     config->gridDim, config->blockDim,
                                     [=] { std::apply(kernel, copies); });
}

// These are in runtime.cpp.
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum { cudaStreamNonBlocking = 1, cudaEventDisableTiming = 2 };
cudaError_t cudaMalloc(void** memory, size_t n_bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocHost(void** memory, size_t n_bytes);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t n_bytes, cudaMemcpyKind,
                            cudaStream_t);
cudaError_t cudaMemsetAsync(void* at, int byte, size_t n_bytes, cudaStream_t);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t);
cudaError_t cudaStreamDestroy(cudaStream_t);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t);
cudaError_t cudaEventQuery(cudaEvent_t);
cudaError_t cudaEventSynchronize(cudaEvent_t);
cudaError_t cudaEventDestroy(cudaEvent_t);

cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceCount(int* count);

inline const char* cudaGetErrorString(cudaError_t error) { return error; }

struct cudaDeviceProp {
  char name[256];
  int major, minor;
  size_t totalGlobalMem;
};

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {"host launcher", 0, 0, 0};
  return cudaSuccess;
}
