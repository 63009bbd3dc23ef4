// CUDA's memory, streams and events on the host.
//
// A stream does nothing until someone waits for it, which is the latest that CUDA allows. So a
// result that is read too early, or a staging buffer that is used again too early, comes out wrong.
#include <dlfcn.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "cuda_runtime.h"

struct HostStream {
  std::deque<std::function<cudaError_t()>> queue;
  size_t n_done = 0;
  intptr_t context = 0;
};

struct HostEvent {
  HostStream* stream = nullptr;
  size_t position = 0;
};

// tests/host_launcher.py reads and sets these.
#pragma GCC visibility push(default)
extern "C" {
int64_t host_operations = 0, host_waits = 0, host_bytes_back = 0;
int64_t host_capacity = int64_t(8) << 30, host_used = 0;
int64_t host_devices = 1, host_contexts = 0;  // a bit for each device that has a context
// A kernel is known by its offset in this library. The faulty one does nothing at all, or with
// `host_flips` gets the lowest bit wrong in each word that it changes.
int64_t host_faulty = 0, host_flips = 0;
int64_t host_take_launched();  // one of those launched and not yet taken, or 0
// The calling thread's context: 0 for none, 1 + N for that of device N, or any other number.
int host_get_context(intptr_t* context);
int host_set_context(intptr_t context);
}
#pragma GCC visibility pop

const cudaError_t cudaErrorMemoryAllocation = "out of memory";

namespace {

using Blocks = std::map<const char*, size_t>;
// Never destroyed, since buffers may be freed while the process ends.
std::mutex& mutex = *new std::mutex;
Blocks &on_device = *new Blocks, &pinned = *new Blocks;
HostStream& default_stream = *new HostStream;

std::set<int64_t>& launched = *new std::set<int64_t>;
thread_local intptr_t current_context = 0;

// As in CUDA, a call without a current context makes that of the first device.
intptr_t context_in_use() {
  if (!current_context) cudaSetDevice(0);
  return current_context;
}

struct Lock : std::lock_guard<std::mutex> {
  explicit Lock(std::mutex& guarded) : lock_guard(guarded) { context_in_use(); }
};

HostStream& resolved(cudaStream_t stream) { return stream ? *stream : default_stream; }

bool within(const Blocks& blocks, const void* memory, size_t n_bytes) {
  const char* at = static_cast<const char*>(memory);
  auto block = blocks.upper_bound(at);
  return block != blocks.begin() && (--block, at + n_bytes <= block->first + block->second);
}

cudaError_t enqueue(cudaStream_t stream, std::function<cudaError_t()> work) {
  if (stream && stream->context != current_context) return "invalid resource handle";
  ++host_operations;
  resolved(stream).queue.push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t wait_until(HostStream& stream, size_t position) {
  ++host_waits;
  for (; stream.n_done < position; ++stream.n_done, stream.queue.pop_front())
    if (const cudaError_t error = stream.queue.front()()) return error;
  return cudaSuccess;
}

// Fresh memory is full of rubbish.
cudaError_t allocate(Blocks& blocks, void** memory, size_t n_bytes) {
  if (posix_memalign(memory, 256, n_bytes)) return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xa5, n_bytes);
  blocks[static_cast<char*>(*memory)] = n_bytes;
  return cudaSuccess;
}

cudaError_t release(Blocks& blocks, void* memory) {
  if (!blocks.erase(static_cast<char*>(memory))) std::abort();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t run_with_fault(dim3 grid, dim3 block, const std::function<void()>& thread) {
  host_launcher::survive_bad_addresses();
  if (!host_flips) return cudaSuccess;
  std::map<const char*, std::vector<char>> before;
  for (const auto& [start, size] : on_device) before[start].assign(start, start + size);
  const cudaError_t error = host_launcher::run(grid, block, thread);
  for (const auto& [start, bytes] : before)
    for (size_t at = 0; at + 4 <= bytes.size(); at += 4)
      if (std::memcmp(start + at, &bytes[at], 4)) const_cast<char*>(start)[at] ^= 1;
  return error;
}

}  // namespace

int64_t host_take_launched() {
  return launched.empty() ? 0 : launched.extract(launched.begin()).value();
}

int host_get_context(intptr_t* context) { return *context = current_context, 0; }
int host_set_context(intptr_t context) { return current_context = context, 0; }

void* host_launcher::driver_function(const char* name) {
  if (!std::strcmp(name, "cuCtxGetCurrent")) return reinterpret_cast<void*>(host_get_context);
  return std::strcmp(name, "cuCtxSetCurrent") ? nullptr : reinterpret_cast<void*>(host_set_context);
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = int(host_devices), cudaSuccess; }

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= host_devices) return "invalid device";
  host_contexts |= 1 << device, current_context = 1 + device;
  return cudaSuccess;
}

cudaError_t host_launcher::queue_kernel(cudaStream_t stream, const void* kernel, dim3 grid,
                                        dim3 block, std::function<void()> thread) {
  static const char* const library = [=] {
    Dl_info found;
    return dladdr(kernel, &found), static_cast<const char*>(found.dli_fbase);
  }();
  const Lock lock(mutex);
  const int64_t offset = static_cast<const char*>(kernel) - library;
  launched.insert(offset);
  const auto how = offset == host_faulty ? run_with_fault : run;
  return enqueue(stream, [=] { return how(grid, block, thread); });
}

cudaError_t cudaMalloc(void** memory, size_t n_bytes) {
  const Lock lock(mutex);
  if (host_used + int64_t(n_bytes) > host_capacity) return cudaErrorMemoryAllocation;
  host_used += n_bytes;
  return allocate(on_device, memory, n_bytes);
}

cudaError_t cudaFree(void* memory) {
  const Lock lock(mutex);
  host_used -= on_device.at(static_cast<char*>(memory));
  return release(on_device, memory);
}

cudaError_t cudaMallocHost(void** memory, size_t n_bytes) {
  const Lock lock(mutex);
  return allocate(pinned, memory, n_bytes);
}

cudaError_t cudaFreeHost(void* memory) {
  const Lock lock(mutex);
  return release(pinned, memory);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Lock lock(mutex);
  *total = host_capacity, *free = host_capacity > host_used ? host_capacity - host_used : 0;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t n_bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Lock lock(mutex);
  const bool back = kind == cudaMemcpyDeviceToHost;
  if (!within(pinned, back ? to : from, n_bytes)) return "a copy with pageable memory may block";
  if (back) host_bytes_back += n_bytes;
  return enqueue(stream, [=] { return std::memcpy(to, from, n_bytes), cudaSuccess; });
}

cudaError_t cudaMemsetAsync(void* at, int byte, size_t n_bytes, cudaStream_t stream) {
  const Lock lock(mutex);
  if (!within(on_device, at, n_bytes)) return "invalid argument";
  return enqueue(stream, [=] { return std::memset(at, byte, n_bytes), cudaSuccess; });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new HostStream;
  (*stream)->context = context_in_use();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  const Lock lock(mutex);
  HostStream& stream = resolved(handle);
  return wait_until(stream, stream.n_done + stream.queue.size());
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new HostEvent;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  const Lock lock(mutex);
  HostStream& stream = resolved(handle);
  *event = {&stream, stream.n_done + stream.queue.size()};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Lock lock(mutex);
  return event->stream && event->stream->n_done < event->position ? "not ready" : cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const Lock lock(mutex);
  return event->stream ? wait_until(*event->stream, event->position) : cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  context_in_use();
  delete event;
  return cudaSuccess;
}
