// The vector types of baseline.hpp in AVX-512 (F and BW).
#pragma once

#ifndef CASCADE_EMULATED_INTRINSICS  // tests bring their own on machines without AVX-512
#include <immintrin.h>
#endif

#include <cstdint>

#define CASCADE_SIMD_AVX512
#define CASCADE_SHUFFLES
#define CASCADE_PACKING

namespace cascade::avx512 {

template <class T>
struct Integers {
  using Lane = T;
  static constexpr int lanes = 64 / sizeof(T);
  __m512i v;
  static Integers splat(int value) {
    return {sizeof(T) == 2 ? _mm512_set1_epi16(short(value)) : _mm512_set1_epi32(value)};
  }
  static Integers load(const void* from) { return {_mm512_loadu_si512(from)}; }
  void store(void* to) const { _mm512_storeu_si512(to, v); }
};
using I16 = Integers<uint16_t>;
using I32 = Integers<uint32_t>;

struct F32 {
  static constexpr int lanes = 16;
  __m512 v;
  static F32 splat(float value) { return {_mm512_set1_ps(value)}; }
  static F32 load(const void* from) { return {_mm512_loadu_ps(from)}; }
  void store(void* to) const { _mm512_storeu_ps(to, v); }
};
struct M16 {
  __mmask32 v;
};
struct M32 {
  __mmask16 v;
};

inline I16 operator+(I16 a, I16 b) { return {_mm512_add_epi16(a.v, b.v)}; }
inline I16 operator-(I16 a, I16 b) { return {_mm512_sub_epi16(a.v, b.v)}; }
inline I32 operator+(I32 a, I32 b) { return {_mm512_add_epi32(a.v, b.v)}; }
inline I32 operator-(I32 a, I32 b) { return {_mm512_sub_epi32(a.v, b.v)}; }
inline I32 operator*(I32 a, I32 b) { return {_mm512_mullo_epi32(a.v, b.v)}; }
inline F32 operator+(F32 a, F32 b) { return {_mm512_add_ps(a.v, b.v)}; }
inline F32 operator-(F32 a, F32 b) { return {_mm512_sub_ps(a.v, b.v)}; }
inline F32 operator*(F32 a, F32 b) { return {_mm512_mul_ps(a.v, b.v)}; }

inline M16 less(I16 a, I16 b) { return {_mm512_cmpgt_epi16_mask(b.v, a.v)}; }
inline M32 less(I32 a, I32 b) { return {_mm512_cmpgt_epi32_mask(b.v, a.v)}; }
inline M32 less(F32 a, F32 b) { return {_mm512_cmp_ps_mask(a.v, b.v, _CMP_LT_OQ)}; }
inline I16 select(M16 mask, I16 a, I16 b) { return {_mm512_mask_blend_epi16(mask.v, b.v, a.v)}; }
inline I32 select(M32 mask, I32 a, I32 b) { return {_mm512_mask_blend_epi32(mask.v, b.v, a.v)}; }
inline I16 add_if(M16 mask, I16 sum, I16 extra) {
  return {_mm512_mask_add_epi16(sum.v, mask.v, sum.v, extra.v)};
}
inline I32 add_if(M32 mask, I32 sum, I32 extra) {
  return {_mm512_mask_add_epi32(sum.v, mask.v, sum.v, extra.v)};
}
inline uint32_t bits(M16 mask) { return mask.v; }
inline uint32_t bits(M32 mask) { return mask.v; }

inline I16 lane_numbers() {
  static constexpr uint16_t kNumbers[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                            11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                            22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  return I16::load(kNumbers);
}

inline I16 running_sum(I16 a) {
  for (int by = 1; by < I16::lanes; by *= 2) {
    const I16 earlier = {_mm512_permutexvar_epi16((lane_numbers() - I16::splat(by)).v, a.v)};
    a = add_if(M16{__mmask32(~0u << by)}, a, earlier);
  }
  return a;
}
inline I32 running_sum(I32 a) {
  const I32 numbers = {_mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)};
  for (int by = 1; by < I32::lanes; by *= 2) {
    const I32 earlier = {_mm512_permutexvar_epi32((numbers - I32::splat(by)).v, a.v)};
    a = add_if(M32{__mmask16(~0u << by)}, a, earlier);
  }
  return a;
}
inline I16 last_lane(I16 a) { return {_mm512_permutexvar_epi16(I16::splat(31).v, a.v)}; }
inline I32 last_lane(I32 a) { return {_mm512_permutexvar_epi32(I32::splat(15).v, a.v)}; }

inline void load_pixels(const int16_t* from, I16& pixels) { pixels = I16::load(from); }
inline void load_pixels(const int16_t* from, I32& pixels) {
  pixels = {_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i*)from))};
}
inline void load_pixels(const int16_t* from, I32& even, I32& odd) {
  const __m512i pairs = I32::load(from).v;
  even = {_mm512_srai_epi32(_mm512_slli_epi32(pairs, 16), 16)};
  odd = {_mm512_srai_epi32(pairs, 16)};
}
inline void load_pixels(const int16_t* from, I16& even, I16& odd) {
  const I16 a = I16::load(from), b = I16::load(from + 32), evens = lane_numbers() + lane_numbers();
  even = {_mm512_permutex2var_epi16(a.v, evens.v, b.v)};
  odd = {_mm512_permutex2var_epi16(a.v, (evens + I16::splat(1)).v, b.v)};
}
inline void store_low_bytes(I16 a, uint8_t* to) {
  _mm256_storeu_si256((__m256i*)to, _mm512_cvtepi16_epi8(a.v));
}
inline void store_low_bytes(I32 a, uint8_t* to) {
  _mm_storeu_si128((__m128i*)to, _mm512_cvtepi32_epi8(a.v));
}

inline F32 to_float(I32 a) { return {_mm512_cvtepi32_ps(a.v)}; }
inline I32 truncate(F32 a) { return {_mm512_cvttps_epi32(a.v)}; }
inline F32 min(F32 a, F32 b) { return {_mm512_min_ps(a.v, b.v)}; }
inline F32 max(F32 a, F32 b) { return {_mm512_max_ps(a.v, b.v)}; }

inline I16 number_of(const M16* bit, int n_bits) {
  I16 number = I16::splat(0);
  for (int k = 0; k < n_bits; ++k) number = add_if(bit[k], number, I16::splat(1 << k));
  return number;
}
inline I16 pack_bits(const M16 (&bit)[8]) { return number_of(bit, 8); }

struct Subset {
  __m512i words;  // sixteen of 16 bits; the upper half is never read
  explicit Subset(const uint32_t* subset)
      : words(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i*)subset))) {}
  M16 contains(const M16 (&bit)[8]) const {
    const __m512i word = _mm512_permutexvar_epi16(number_of(bit + 4, 4).v, words);
    return {_mm512_test_epi16_mask(_mm512_srlv_epi16(word, number_of(bit, 4).v), I16::splat(1).v)};
  }
};

inline I16 shuffle_blocks(const uint8_t* row, const int32_t* starts, I16 pattern) {
  auto block = [&](int index) { return _mm_loadu_si128((const __m128i*)(row + starts[index])); };
  __m512i blocks = _mm512_castsi128_si512(block(0));
  blocks = _mm512_inserti32x4(blocks, block(1), 1);
  blocks = _mm512_inserti32x4(blocks, block(2), 2);
  blocks = _mm512_inserti32x4(blocks, block(3), 3);
  return {_mm512_shuffle_epi8(blocks, pattern.v)};
}
inline I16 blend_pairs(I16 pairs, I16 weights) {
  return {_mm512_maddubs_epi16(weights.v, _mm512_xor_si512(pairs.v, _mm512_set1_epi8(-128)))};
}
inline I16 blend_rows(I16 top, I16 bottom, int weight) {
  auto blend = [&](__m512i pairs) {
    const __m512i sum = _mm512_madd_epi16(pairs, _mm512_set1_epi32(weight << 16 | (256 - weight)));
    return _mm512_srai_epi32(_mm512_add_epi32(sum, _mm512_set1_epi32(32768)), 16);
  };
  return {_mm512_packs_epi32(blend(_mm512_unpacklo_epi16(top.v, bottom.v)),
                             blend(_mm512_unpackhi_epi16(top.v, bottom.v)))};
}

// For kernels/transpose.hpp, which says what they do.
template <class V>
constexpr int kRunLength = 16;
inline I16 load_runs(const uint16_t* from, const int32_t* starts) {
  auto run = [&](int index) { return _mm256_loadu_si256((const __m256i*)(from + starts[index])); };
  return {_mm512_inserti64x4(_mm512_castsi256_si512(run(0)), run(8), 1)};
}
inline I32 load_runs(const uint32_t* from, const int32_t* starts) {
  return I32::load(from + starts[0]);
}
template <class V>
void unzip_blocks(V a, V b, V& even, V& odd) {
  even = {_mm512_shuffle_i32x4(a.v, b.v, 0x88)}, odd = {_mm512_shuffle_i32x4(a.v, b.v, 0xdd)};
}
inline void zip(I16 a, I16 b, I16& low, I16& high) {
  low = {_mm512_unpacklo_epi16(a.v, b.v)}, high = {_mm512_unpackhi_epi16(a.v, b.v)};
}
inline void zip(I32 a, I32 b, I32& low, I32& high) {
  low = {_mm512_unpacklo_epi32(a.v, b.v)}, high = {_mm512_unpackhi_epi32(a.v, b.v)};
}

}  // namespace cascade::avx512
