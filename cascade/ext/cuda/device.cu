// cudaMalloc and cudaFree take far longer than a launch, and cudaFree waits for the device. So
// memory is kept, and goes to later work of the same stream, until that stream ends.
#include "cuda/device.hpp"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "core/iou.hpp"
#include "cuda/launch.cuh"

namespace cascade::gpu {

// Pinned host memory, the only kind whose copies never block, and the end of its last copy.
struct Staging {
  int device = 0;
  void* data = nullptr;
  cudaEvent_t done = nullptr;

  ~Staging() {
    const CurrentDevice current(device, std::nothrow);
    if (done) cudaEventDestroy(done);
    if (data) cudaFreeHost(data);
  }
};

namespace {

constexpr size_t kLeastBytes = 4096, kMostUploadBytes = 4 << 20;
constexpr size_t kMostIdleBytes = size_t(2) << 30;  // what other programs must do without

size_t power_of_two_from(size_t n_bytes) {
  size_t power = kLeastBytes;
  while (power < n_bytes) power *= 2;
  return power;
}

// The driver is not linked, so that the module loads on a machine without one.
void* driver_function(const char* name) {
#if !defined(__CUDACC__)
  return host_launcher::driver_function(name);
#elif defined(_WIN32)
  return reinterpret_cast<void*>(GetProcAddress(GetModuleHandleA("nvcuda.dll"), name));
#else
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver ? dlsym(driver, name) : nullptr;
#endif
}

void* current_context() {
  static const auto get = reinterpret_cast<int (*)(void**)>(driver_function("cuCtxGetCurrent"));
  void* context = nullptr;
  return get && get(&context) == 0 ? context : nullptr;
}

void set_current_context(void* context) {
  static const auto set = reinterpret_cast<int (*)(void*)>(driver_function("cuCtxSetCurrent"));
  if (set) set(context);
}

}  // namespace

CurrentDevice::CurrentDevice(int device, std::nothrow_t)
    : before_(current_context()), error_(cudaSetDevice(device)) {}

CurrentDevice::~CurrentDevice() {
  if (current_context() != before_) set_current_context(before_);
}

struct Stream::State : std::enable_shared_from_this<State> {
  int device = 0;
  cudaStream_t stream = nullptr;
  bool owns_stream = false;
  // Memory checkers see an overrun only where each buffer is an allocation of its exact size.
  const bool exact = std::getenv("CASCADE_EXACT_BUFFERS") != nullptr;
  std::mutex mutex;
  std::multimap<size_t, void*> idle;
  size_t idle_bytes = 0;
  std::map<size_t, std::deque<std::unique_ptr<Staging>>> stagings;  // by size, the oldest first

  ~State() {
    const CurrentDevice current(device, std::nothrow);
    if (owns_stream) cudaStreamSynchronize(stream), cudaStreamDestroy(stream);
    for (const auto& block : idle) cudaFree(block.second);
  }

  // Under the lock.
  void free_idle() {
    if (idle.empty()) return;
    check(cudaStreamSynchronize(stream));
    for (const auto& block : idle) cudaFree(block.second);
    idle.clear();
    idle_bytes = 0;
  }

  std::shared_ptr<Staging> staging_for(size_t n_bytes) {
    const size_t size = power_of_two_from(n_bytes);
    std::unique_ptr<Staging> staging;
    {
      const std::lock_guard lock(mutex);
      auto& queue = stagings[size];
      if (!queue.empty() && cudaEventQuery(queue.front()->done) == cudaSuccess) {
        staging = std::move(queue.front());
        queue.pop_front();
      }
    }
    if (!staging) {
      staging = std::make_unique<Staging>();
      staging->device = device;
      check(cudaMallocHost(&staging->data, size));
      check(cudaEventCreateWithFlags(&staging->done, cudaEventDisableTiming));
    }
    return {staging.release(), [self = shared_from_this(), size](Staging* spent) {
              const std::lock_guard lock(self->mutex);
              self->stagings[size].emplace_back(spent);
            }};
  }
};

const void* Download::arrived() const {
  const CurrentDevice current(staging_->device);
  check(cudaEventSynchronize(staging_->done));
  return staging_->data;
}

Stream::Stream(int device, std::optional<uintptr_t> lent) : state_(std::make_shared<State>()) {
  state_->device = device;
  const CurrentDevice current(device);
  state_->stream = reinterpret_cast<cudaStream_t>(lent.value_or(0));
  if (!lent) check(cudaStreamCreateWithFlags(&state_->stream, cudaStreamNonBlocking));
  state_->owns_stream = !lent;
}

int Stream::device() const { return state_->device; }
uintptr_t Stream::handle() const { return reinterpret_cast<uintptr_t>(state_->stream); }

size_t Stream::free_memory() const {
  const CurrentDevice current(device());
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total));
  const std::lock_guard lock(state_->mutex);
  return free + state_->idle_bytes;
}

std::shared_ptr<void> Stream::take(size_t n_bytes) const {
  if (n_bytes == 0) return nullptr;
  State& state = *state_;
  const size_t unit = state.exact ? 1 : power_of_two_from(n_bytes) / 8;
  size_t size = (n_bytes + unit - 1) / unit * unit;
  void* memory = nullptr;
  {
    const std::lock_guard lock(state.mutex);
    const auto fitting = state.idle.lower_bound(size);
    if (fitting != state.idle.end() && fitting->first <= (state.exact ? size : 2 * size)) {
      size = fitting->first, memory = fitting->second;
      state.idle.erase(fitting);
      state.idle_bytes -= size;
    } else {
      const CurrentDevice current(device());
      if (state.idle_bytes > kMostIdleBytes) state.free_idle();
      if (cudaMalloc(&memory, size) != cudaSuccess) {
        state.free_idle();
        check(cudaMalloc(&memory, size));
      }
    }
  }
  return {memory, [state = state_, size](void* spent) {
            const std::lock_guard lock(state->mutex);
            state->idle.emplace(size, spent);
            state->idle_bytes += size;
          }};
}

void Stream::send(const void* from, void* to, size_t n_bytes) const {
  const CurrentDevice current(device());
  for (size_t first = 0; first < n_bytes; first += kMostUploadBytes) {
    const size_t size = lesser(kMostUploadBytes, n_bytes - first);
    const std::shared_ptr<Staging> staging = state_->staging_for(size);
    std::memcpy(staging->data, static_cast<const char*>(from) + first, size);
    check(cudaMemcpyAsync(static_cast<char*>(to) + first, staging->data, size,
                          cudaMemcpyHostToDevice, state_->stream));
    check(cudaEventRecord(staging->done, state_->stream));
  }
}

Download Stream::download(const void* from, size_t n_bytes) const {
  const CurrentDevice current(device());
  const std::shared_ptr<Staging> staging = state_->staging_for(n_bytes);
  if (n_bytes)
    check(cudaMemcpyAsync(staging->data, from, n_bytes, cudaMemcpyDeviceToHost, state_->stream));
  check(cudaEventRecord(staging->done, state_->stream));
  return Download(staging);
}

void Stream::clear(void* at, size_t n_bytes) const {
  const CurrentDevice current(device());
  if (n_bytes) check(cudaMemsetAsync(at, 0, n_bytes, state_->stream));
}

std::vector<std::string> devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count));
  std::vector<std::string> lines;
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, device));
    lines.push_back(std::string(properties.name) + ", sm_" +
                    std::to_string(10 * properties.major + properties.minor) + ", " +
                    std::to_string(properties.totalGlobalMem >> 20) + " MiB");
  }
  return lines;
}

}  // namespace cascade::gpu
