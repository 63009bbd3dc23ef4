// The matrix products that the networks spend their time in, both in training and in detection.
#pragma once

#include <algorithm>
#include <cstring>

#include "cpu/kernels/compiler.hpp"
#include "cpu/networks/kernels.hpp"

#if (defined(__SSE2__) || defined(_M_X64)) && !defined(CASCADE_EMULATED_INTRINSICS)
#include <emmintrin.h>
#endif

namespace cascade::CASCADE_ISA::networks {

constexpr int kVectors = kBlock / I32::lanes;

// In each lane, dot_bytes and dot_shorts give the dot product of two words. The left's bytes have
// seven bits, so the sums of pairs that x86 and Arm form on the way never saturate.
// kTileRows rows of a block fill the registers.
#if defined(CASCADE_SIMD_AVX512)
constexpr int kTileRows = 8;
inline I32 dot_shorts(I32 a, I32 b) { return {_mm512_madd_epi16(a.v, b.v)}; }
inline I32 dot_bytes(I32 a, I32 b) {
  return dot_shorts({_mm512_maddubs_epi16(a.v, b.v)}, I32::splat(0x10001));
}
#elif defined(CASCADE_SIMD_AVX2)
constexpr int kTileRows = 6;
inline I32 dot_shorts(I32 a, I32 b) { return {_mm256_madd_epi16(a.v, b.v)}; }
inline I32 dot_bytes(I32 a, I32 b) {
  return dot_shorts({_mm256_maddubs_epi16(a.v, b.v)}, I32::splat(0x10001));
}
#elif defined(CASCADE_SIMD_NEON)
constexpr int kTileRows = 4;
inline I32 dot_shorts(I32 a, I32 b) {
  const int16x8_t x = vreinterpretq_s16_u32(a.v), y = vreinterpretq_s16_u32(b.v);
  const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
  return {vreinterpretq_u32_s32(vpaddq_s32(low, vmull_high_s16(x, y)))};
}
inline I32 dot_bytes(I32 a, I32 b) {
  const int8x16_t x = vreinterpretq_s8_u32(a.v), y = vreinterpretq_s8_u32(b.v);
  const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y));
  return {vreinterpretq_u32_s32(vpaddlq_s16(vpaddq_s16(low, vmull_high_s8(x, y))))};
}
#elif defined(__SSE2__) || defined(_M_X64)
constexpr int kTileRows = 2;
inline __m128i raw(I32 a) { return _mm_loadu_si128((const __m128i*)&a); }
inline I32 dot_shorts(I32 a, I32 b) {
  const __m128i sums = _mm_madd_epi16(raw(a), raw(b));
  return I32::load(&sums);
}
inline I32 dot_bytes(I32 a, I32 b) {
  const auto even = [](I32 bytes) { return _mm_srai_epi16(_mm_slli_epi16(raw(bytes), 8), 8); };
  const auto odd = [](I32 bytes) { return _mm_srai_epi16(raw(bytes), 8); };
  const __m128i sums =
      _mm_add_epi32(_mm_madd_epi16(even(a), even(b)), _mm_madd_epi16(odd(a), odd(b)));
  return I32::load(&sums);
}
#else
constexpr int kTileRows = 2;
template <class Part>
I32 dot_parts(I32 a, I32 b) {
  constexpr int kParts = 4 / sizeof(Part);
  Part x[I32::lanes][kParts], y[I32::lanes][kParts];
  a.store(x), b.store(y);
  int32_t sums[I32::lanes] = {};
  for (int lane = 0; lane < I32::lanes; ++lane)
    for (int part = 0; part < kParts; ++part) sums[lane] += x[lane][part] * y[lane][part];
  return I32::load(sums);
}
inline I32 dot_shorts(I32 a, I32 b) { return dot_parts<int16_t>(a, b); }
inline I32 dot_bytes(I32 a, I32 b) { return dot_parts<int8_t>(a, b); }
#endif

// GCC would start all of a tile's products at once, and then run out of registers.
CASCADE_INLINE I32 in_order(I32 sum) {
#if defined(__GNUC__) && defined(CASCADE_SIMD_AVX2)
  asm volatile("" : "+x"(sum.v) : : "memory");
#endif
  return sum;
}

template <bool kBytes, int kRows>
CASCADE_INLINE void multiply_tile(const Product& p, int row) {
  const uint8_t* starts[kRows];
  for (int i = 0; i < kRows; ++i) starts[i] = p.left + p.rows[row + i];
  const ptrdiff_t n_columns = p.n_columns;
  for (int column = 0; column < n_columns; column += kBlock) {
    I32 sums[kRows][kVectors];
    for (int i = 0; i < kRows; ++i)
      for (int v = 0; v < kVectors; ++v) sums[i][v] = I32::splat(0);
    const int32_t *right = p.right + column, *term = p.terms, *const end = term + p.n_terms;
    do {
      const ptrdiff_t offset = *term;
      I32 columns[kVectors];
      for (int v = 0; v < kVectors; ++v) columns[v] = I32::load(right + v * I32::lanes);
      for (int i = 0; i < kRows; ++i) {
        int32_t word;
        std::memcpy(&word, starts[i] + offset, 4);
        const I32 left = I32::splat(word);
        for (int v = 0; v < kVectors; ++v)
          sums[i][v] = in_order(sums[i][v] + (kBytes ? dot_bytes : dot_shorts)(left, columns[v]));
      }
      right += n_columns;
    } while (++term < end);
    int32_t* const result = p.result + column;
    if (const int32_t* const offsets = p.result_rows) {
      for (int i = 0; i < kRows; ++i)
        for (int v = 0; v < kVectors; ++v) {
          int32_t* const to = result + offsets[row + i] + v * I32::lanes;
          (sums[i][v] + I32::load(to)).store(to);
        }
    } else {
      for (int i = 0; i < kRows; ++i)
        for (int v = 0; v < kVectors; ++v)
          sums[i][v].store(result + (row + i) * n_columns + v * I32::lanes);
    }
  }
}

template <bool kBytes>
CASCADE_NOINLINE void multiply(const Product& product) {
  const Product p = product;  // a copy that the stores cannot change
  constexpr int kRows = kTileRows - (kBytes && kTileRows == 6);  // bytes need one more register
  int row = 0;
  for (; row + kRows <= p.n_rows; row += kRows) multiply_tile<kBytes, kRows>(p, row);
  if (kRows > 4 && row + 4 <= p.n_rows) multiply_tile<kBytes, 4>(p, row), row += 4;
  for (; row + 2 <= p.n_rows; row += 2) multiply_tile<kBytes, 2>(p, row);
  if (row < p.n_rows) multiply_tile<kBytes, 1>(p, row);
}

// Each sum is taken in order within one lane, so that all instruction sets round it alike.
inline void multiply_floats(const float* left, int row_step, int term_step, const float* right,
                            int n_rows, int n_terms, int n_columns, float* result) {
  constexpr int kRows = 4;
  for (int row = 0; row < n_rows; row += kRows)
    for (int column = 0; column < n_columns; column += kBlock) {
      const float* starts[kRows];
      F32 sums[kRows][kVectors];
      for (int i = 0; i < kRows; ++i) {
        starts[i] = left + std::min(row + i, n_rows - 1) * row_step;
        for (int v = 0; v < kVectors; ++v) sums[i][v] = F32::splat(0);
      }
      for (ptrdiff_t term = 0; term < n_terms; ++term)
        for (int i = 0; i < kRows; ++i)
          for (int v = 0; v < kVectors; ++v)
            sums[i][v] =
                sums[i][v] + F32::splat(starts[i][term * term_step]) *
                                 F32::load(right + term * n_columns + column + v * F32::lanes);
      for (int i = 0; i < kRows; ++i)
        for (int v = 0; v < kVectors; ++v)
          sums[i][v].store(result + std::min(row + i, n_rows - 1) * n_columns + column +
                           v * F32::lanes);
    }
}

}  // namespace cascade::CASCADE_ISA::networks
