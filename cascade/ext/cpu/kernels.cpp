// Asks the processor which of the compiled instruction sets it can run.
#include "cpu/kernels.hpp"

#ifdef CASCADE_X86
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

namespace cascade {

#ifdef CASCADE_X86
namespace {

constexpr uint32_t kXgetbv = 1 << 27;                               // in ecx of leaf 1
constexpr uint32_t kAvx2 = 1 << 3 | 1 << 5 | 1 << 8;                // BMI1, AVX2 and BMI2, of leaf 7
constexpr uint32_t kAvx512 = 1 << 16 | 1 << 17 | 1 << 30 | 1u << 31;  // F, DQ, BW and VL
constexpr uint32_t kYmmRegisters = 0x06, kZmmRegisters = 0xe6;

struct Answer {
  uint32_t eax, ebx, ecx, edx;
};

Answer cpuid(int leaf) {
#ifdef _MSC_VER
  int words[4];
  __cpuidex(words, leaf, 0);
#else
  uint32_t words[4];
  __cpuid_count(leaf, 0, words[0], words[1], words[2], words[3]);
#endif
  return {uint32_t(words[0]), uint32_t(words[1]), uint32_t(words[2]), uint32_t(words[3])};
}

// The registers that the operating system saves when it switches threads.
uint32_t saved_registers() {
#if defined(_MSC_VER) && !defined(__clang__)
  return uint32_t(_xgetbv(0));
#else
  uint32_t low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool can_run(uint32_t instructions, uint32_t registers) {
  return cpuid(0).eax >= 7 && (cpuid(7).ebx & instructions) == instructions &&
         (cpuid(1).ecx & kXgetbv) && (saved_registers() & registers) == registers;
}

}  // namespace
#endif

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable{&baseline::kKernels};
#if defined(CASCADE_X86)
  if (can_run(kAvx2, kYmmRegisters)) usable.push_back(&avx2::kKernels);
  if (can_run(kAvx2 | kAvx512, kZmmRegisters)) usable.push_back(&avx512::kKernels);
#elif defined(CASCADE_ARM64)
  usable.push_back(&neon::kKernels);
#endif
  return usable;
}

}  // namespace cascade
