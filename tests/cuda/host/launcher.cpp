// Runs a kernel on the host, each of a block's threads as a fiber.
//
// A warp runs on alone until the next __syncthreads(), and a lane until the next warp operation.
// Blocks, warps and lanes go in reverse in a seeded random half of the launches. So a missing
// barrier, or reliance on an order, tends to give a wrong result, though nothing here proves that
// there is no race.
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <cstdlib>
#include <random>

#include "cuda_runtime.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace host_launcher {
namespace {

constexpr unsigned kMostThreads = 1024, kWarp = 32;
constexpr size_t kStackBytes = 256 << 10;

enum class State { kReady, kInWarpOperation, kAtBarrier, kDone };

// A place to resume. Unlike swapcontext(), the builtins that use it make no system call.
struct Context {
  void* registers[8];
};

struct Fiber {
  Context context;
  State state;
  bool started;
};

Fiber fibers[kMostThreads];
Context scheduler;
const std::function<void()>* thread_body;
uint64_t given[kWarp], exchanged[kWarp];
cudaError_t failure;
std::minstd_rand coin;

[[gnu::noinline]] void resume(Context& context) { __builtin_longjmp(context.registers, 1); }

[[gnu::noinline]] void switch_context(Context& from, Context& to) {
  if (__builtin_setjmp(from.registers) == 0) resume(to);
}

void wait_as(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  switch_context(fiber.context, scheduler);
}

void fiber_main() {
  for (;;) {
    (*thread_body)();
    wait_as(State::kDone);
  }
}

[[gnu::noinline]] void enter_new_stack() {
  static ucontext_t entry;
  getcontext(&entry);
  // The sizes differ so that the stacks' tops do not all fall into the same cache sets.
  entry.uc_stack.ss_size = kStackBytes - 320 * (threadIdx.x % 199);
  entry.uc_stack.ss_sp =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (entry.uc_stack.ss_sp == MAP_FAILED) std::abort();
  makecontext(&entry, fiber_main, 0);
  setcontext(&entry);
}

[[gnu::noinline]] void start_fiber() {
  if (__builtin_setjmp(scheduler.registers) == 0) enter_new_stack();
}

void run_thread(unsigned thread) {
  Fiber& fiber = fibers[thread];
  threadIdx = dim3(thread, 0, 0);
  if (fiber.started) return switch_context(scheduler, fiber.context);
  fiber.started = true;
  start_fiber();
}

// Runs a warp until each lane is at a barrier or done.
void run_warp(unsigned first, bool reverse) {
  for (;;) {
    unsigned n_waiting = 0;
    for (unsigned i = 0; i < kWarp; ++i) {
      const unsigned thread = first + (reverse ? kWarp - 1 - i : i);
      if (fibers[thread].state <= State::kInWarpOperation) run_thread(thread);
      n_waiting += fibers[thread].state == State::kInWarpOperation;
    }
    if (n_waiting == 0 || failure) return;
    if (n_waiting < kWarp) failure = "only some lanes of a warp reached a warp operation";
    if (failure) return;
    std::memcpy(exchanged, given, sizeof given);
  }
}

void run_block(bool reverse) {
  const unsigned n_threads = blockDim.x;
  for (;;) {
    for (unsigned i = 0; i < n_threads; ++i) fibers[i].state = State::kReady;
    for (unsigned i = 0; i < n_threads && !failure; i += kWarp)
      run_warp(reverse ? n_threads - kWarp - i : i, reverse);
    unsigned n_done = 0;
    for (unsigned i = 0; i < n_threads; ++i) n_done += fibers[i].state == State::kDone;
    if (failure || n_done == n_threads) return;
    if (n_done > 0) failure = "only some threads of a block reached a barrier";
    if (failure) return;
  }
}

}  // namespace

void survive_bad_addresses() {
  struct sigaction action = {};
  action.sa_flags = SA_NODEFER;
  action.sa_handler = [](int) {
    if (!thread_body) std::abort();
    failure = "an illegal memory access was encountered";
    wait_as(State::kDone);
  };
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE}) sigaction(signal, &action, nullptr);
}

void barrier() { wait_as(State::kAtBarrier); }

const uint64_t* exchange(unsigned mask, uint64_t value) {
  if (mask != ~0u) failure = "the launcher supports only operations of whole warps";
  given[threadIdx.x % kWarp] = value;
  wait_as(State::kInWarpOperation);
  return exchanged;
}

cudaError_t run(dim3 grid, dim3 block, const std::function<void()>& thread) {
  if (failure) return failure;  // its fibers are stranded, much as a device's context is lost
  if (grid.x == 0 || grid.y == 0 || grid.x > INT32_MAX || grid.y > 65535 || block.x == 0 ||
      block.x > kMostThreads)
    return "invalid configuration argument";
  if (block.x % kWarp != 0 || block.y != 1 || block.z != 1 || grid.z != 1)
    return "the launcher supports only one row of whole warps, in a flat grid";
  gridDim = grid;
  blockDim = block;
  thread_body = &thread;
  const bool reverse = coin() >> 8 & 1;
  const uint64_t n_blocks = uint64_t(grid.x) * grid.y;
  for (uint64_t i = 0; i < n_blocks && !failure; ++i) {
    const uint64_t number = reverse ? n_blocks - 1 - i : i;
    blockIdx = dim3(unsigned(number % grid.x), unsigned(number / grid.x), 0);
    run_block(reverse);
  }
  thread_body = nullptr;
  return failure;
}

}  // namespace host_launcher
