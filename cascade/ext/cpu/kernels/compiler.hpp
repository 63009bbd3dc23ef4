// What C++17 has no standard spelling for.
#pragma once

#include <bitset>
#include <cstdint>

#ifdef _MSC_VER
#include <intrin.h>
#define CASCADE_INLINE __forceinline
#define CASCADE_NOINLINE __declspec(noinline)
#define CASCADE_FLATTEN
#define CASCADE_PREFETCH(address) (void)(address)
#else
#define CASCADE_INLINE inline __attribute__((always_inline))
#define CASCADE_NOINLINE __attribute__((noinline))  // for loops that need every register
#define CASCADE_FLATTEN __attribute__((flatten))    // inlines its lambdas too
#define CASCADE_PREFETCH(address) __builtin_prefetch(address, 0, 2)
#endif

namespace cascade::CASCADE_ISA {

// Hides how a vector came about. GCC would take LBP's shared differences apart again.
template <class V>
CASCADE_INLINE V settled(V vector) {
#if defined(__GNUC__) && defined(__AVX2__) && !defined(CASCADE_EMULATED_INTRINSICS)
  asm("" : "+v"(vector.v));
#endif
  return vector;
}

inline int count_bits(uint32_t mask) { return int(std::bitset<32>(mask).count()); }

inline int lowest_bit(uint64_t mask) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, mask);
  return int(index);
#else
  return __builtin_ctzll(mask);
#endif
}

}  // namespace cascade::CASCADE_ISA
