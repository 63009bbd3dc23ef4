// The vector types of baseline.hpp in AVX2.
#pragma once

#include <immintrin.h>

#include <cstdint>

#define CASCADE_SIMD_AVX2
#define CASCADE_SHUFFLES
#define CASCADE_PACKING

namespace cascade::avx2 {

template <class T>
struct Integers {
  using Lane = T;
  static constexpr int lanes = 32 / sizeof(T);
  __m256i v;
  static Integers splat(int value) {
    return {sizeof(T) == 2 ? _mm256_set1_epi16(short(value)) : _mm256_set1_epi32(value)};
  }
  static Integers load(const void* from) { return {_mm256_loadu_si256((const __m256i*)from)}; }
  void store(void* to) const { _mm256_storeu_si256((__m256i*)to, v); }
};
using I16 = Integers<uint16_t>;
using I32 = Integers<uint32_t>;
using M16 = I16;
using M32 = I32;

struct F32 {
  static constexpr int lanes = 8;
  __m256 v;
  static F32 splat(float value) { return {_mm256_set1_ps(value)}; }
  static F32 load(const void* from) { return {_mm256_loadu_ps((const float*)from)}; }
  void store(void* to) const { _mm256_storeu_ps((float*)to, v); }
};

inline I16 operator+(I16 a, I16 b) { return {_mm256_add_epi16(a.v, b.v)}; }
inline I16 operator-(I16 a, I16 b) { return {_mm256_sub_epi16(a.v, b.v)}; }
inline I32 operator+(I32 a, I32 b) { return {_mm256_add_epi32(a.v, b.v)}; }
inline I32 operator-(I32 a, I32 b) { return {_mm256_sub_epi32(a.v, b.v)}; }
inline I32 operator*(I32 a, I32 b) { return {_mm256_mullo_epi32(a.v, b.v)}; }
inline F32 operator+(F32 a, F32 b) { return {_mm256_add_ps(a.v, b.v)}; }
inline F32 operator-(F32 a, F32 b) { return {_mm256_sub_ps(a.v, b.v)}; }
inline F32 operator*(F32 a, F32 b) { return {_mm256_mul_ps(a.v, b.v)}; }

inline M16 less(I16 a, I16 b) { return {_mm256_cmpgt_epi16(b.v, a.v)}; }
inline M32 less(I32 a, I32 b) { return {_mm256_cmpgt_epi32(b.v, a.v)}; }
inline M32 less(F32 a, F32 b) { return {_mm256_castps_si256(_mm256_cmp_ps(a.v, b.v, _CMP_LT_OQ))}; }
template <class V>
V select(V mask, V a, V b) {
  return {_mm256_blendv_epi8(b.v, a.v, mask.v)};
}
template <class V>
V add_if(V mask, V sum, V extra) {
  return sum + V{_mm256_and_si256(mask.v, extra.v)};
}

inline __m128i low_half(__m256i a) { return _mm256_castsi256_si128(a); }
inline __m128i high_half(__m256i a) { return _mm256_extracti128_si256(a, 1); }
inline __m256i low_half_moved_up(__m256i a) { return _mm256_permute2x128_si256(a, a, 0x08); }
inline __m256i in_both_halves(const void* from) {
  return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)from));
}

inline uint32_t bits(M16 mask) {
  return _mm_movemask_epi8(_mm_packs_epi16(low_half(mask.v), high_half(mask.v)));
}
inline uint32_t bits(M32 mask) { return _mm256_movemask_ps(_mm256_castsi256_ps(mask.v)); }

inline I16 running_sum(I16 a) {
  a = a + I16{_mm256_slli_si256(a.v, 2)};
  a = a + I16{_mm256_slli_si256(a.v, 4)};
  a = a + I16{_mm256_slli_si256(a.v, 8)};
  return a + I16{low_half_moved_up(_mm256_shuffle_epi8(a.v, _mm256_set1_epi16(0x0f0e)))};
}
inline I32 running_sum(I32 a) {
  a = a + I32{_mm256_slli_si256(a.v, 4)};
  a = a + I32{_mm256_slli_si256(a.v, 8)};
  return a + I32{low_half_moved_up(_mm256_shuffle_epi32(a.v, 0xff))};
}
inline I16 last_lane(I16 a) {
  return {_mm256_permute4x64_epi64(_mm256_shufflehi_epi16(a.v, 0xff), 0xff)};
}
inline I32 last_lane(I32 a) { return {_mm256_permutevar8x32_epi32(a.v, _mm256_set1_epi32(7))}; }

inline void load_pixels(const int16_t* from, I16& pixels) { pixels = I16::load(from); }
inline void load_pixels(const int16_t* from, I32& pixels) {
  pixels = {_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)from))};
}
inline void load_pixels(const int16_t* from, I32& even, I32& odd) {
  const __m256i pairs = I32::load(from).v;
  even = {_mm256_srai_epi32(_mm256_slli_epi32(pairs, 16), 16)};
  odd = {_mm256_srai_epi32(pairs, 16)};
}
inline void load_pixels(const int16_t* from, I16& even, I16& odd) {
  static constexpr uint8_t kApart[16] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  const __m256i a = _mm256_shuffle_epi8(I16::load(from).v, in_both_halves(kApart));
  const __m256i b = _mm256_shuffle_epi8(I16::load(from + 16).v, in_both_halves(kApart));
  even = {_mm256_permute4x64_epi64(_mm256_unpacklo_epi64(a, b), 0xd8)};
  odd = {_mm256_permute4x64_epi64(_mm256_unpackhi_epi64(a, b), 0xd8)};
}
inline void store_low_bytes(I16 a, uint8_t* to) {
  const __m256i low = _mm256_and_si256(a.v, _mm256_set1_epi16(255));
  _mm_storeu_si128((__m128i*)to, _mm_packus_epi16(low_half(low), high_half(low)));
}
inline void store_low_bytes(I32 a, uint8_t* to) {
  const __m256i low = _mm256_shuffle_epi8(a.v, _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64((__m128i*)to, _mm_unpacklo_epi32(low_half(low), high_half(low)));
}

inline F32 to_float(I32 a) { return {_mm256_cvtepi32_ps(a.v)}; }
inline I32 truncate(F32 a) { return {_mm256_cvttps_epi32(a.v)}; }
inline F32 min(F32 a, F32 b) { return {_mm256_min_ps(a.v, b.v)}; }
inline F32 max(F32 a, F32 b) { return {_mm256_max_ps(a.v, b.v)}; }

// Averaging with a mask shifts right and brings the mask in at the top, in both bytes of a lane.
inline __m256i shifted_in(const M16* bit, int n_bits) {
  __m256i code = _mm256_setzero_si256();
  for (int k = 0; k < n_bits; ++k) code = _mm256_avg_epu8(code, bit[k].v);
  return code;
}
inline I16 pack_bits(const M16 (&bit)[8]) { return {shifted_in(bit, 8)}; }

struct Subset {
  __m256i lower, upper;
  explicit Subset(const uint32_t* subset)
      : lower(in_both_halves(subset)), upper(in_both_halves(subset + 4)) {}

  // Bit 7 picks a half of the subset, bits 3-6 a byte, and bits 0-2 a bit.
  M16 contains(const M16 (&bit)[8]) const {
    const __m256i index = _mm256_srli_epi16(shifted_in(bit + 3, 4), 4);
    const __m256i byte = _mm256_blendv_epi8(_mm256_shuffle_epi8(lower, index),
                                            _mm256_shuffle_epi8(upper, index), bit[7].v);
    const __m256i powers = _mm256_set1_epi64x(int64_t(0x8040201008040201));
    const __m256i wanted = _mm256_shuffle_epi8(powers, _mm256_srli_epi16(shifted_in(bit, 3), 5));
    return {_mm256_cmpeq_epi8(_mm256_and_si256(byte, wanted), wanted)};
  }
};

inline I16 shuffle_blocks(const uint8_t* row, const int32_t* starts, I16 pattern) {
  const __m256i blocks =
      _mm256_loadu2_m128i((const __m128i*)(row + starts[1]), (const __m128i*)(row + starts[0]));
  return {_mm256_shuffle_epi8(blocks, pattern.v)};
}
inline I16 blend_pairs(I16 pairs, I16 weights) {
  return {_mm256_maddubs_epi16(weights.v, _mm256_xor_si256(pairs.v, _mm256_set1_epi8(-128)))};
}
inline I16 blend_rows(I16 top, I16 bottom, int weight) {
  auto blend = [&](__m256i pairs) {
    const __m256i sum = _mm256_madd_epi16(pairs, _mm256_set1_epi32(weight << 16 | (256 - weight)));
    return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(32768)), 16);
  };
  return {_mm256_packs_epi32(blend(_mm256_unpacklo_epi16(top.v, bottom.v)),
                             blend(_mm256_unpackhi_epi16(top.v, bottom.v)))};
}

// For kernels/transpose.hpp, which says what they do.
template <class V>
constexpr int kRunLength = V::lanes / 2;
template <class T>
Integers<T> load_runs(const T* from, const int32_t* starts) {
  auto run = [&](int index) { return (const __m128i*)(from + starts[index]); };
  return {_mm256_loadu2_m128i(run(kRunLength<Integers<T>>), run(0))};
}
inline void zip(I16 a, I16 b, I16& low, I16& high) {
  low = {_mm256_unpacklo_epi16(a.v, b.v)}, high = {_mm256_unpackhi_epi16(a.v, b.v)};
}
inline void zip(I32 a, I32 b, I32& low, I32& high) {
  low = {_mm256_unpacklo_epi32(a.v, b.v)}, high = {_mm256_unpackhi_epi32(a.v, b.v)};
}

}  // namespace cascade::avx2
