// The vector types of baseline.hpp in 64-bit Arm's NEON.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

#define CASCADE_SIMD_NEON
#define CASCADE_SHUFFLES

namespace cascade::neon {

// Memory is read and written as bytes, which may alias any type.
template <class T, class Register>
struct Vector {
  using Lane = T;
  static constexpr int lanes = 16 / sizeof(T);
  Register v;
  template <class Number>
  static Vector splat(Number value) {
    T all[lanes];
    for (T& lane : all) lane = T(value);
    return load(all);
  }
  static Vector load(const void* from) {
    Vector result;
    std::memcpy(&result.v, from, 16);
    return result;
  }
  void store(void* to) const { std::memcpy(to, &v, 16); }
};
using I16 = Vector<uint16_t, uint16x8_t>;
using I32 = Vector<uint32_t, uint32x4_t>;
using F32 = Vector<float, float32x4_t>;
using M16 = I16;
using M32 = I32;

inline I16 operator+(I16 a, I16 b) { return {vaddq_u16(a.v, b.v)}; }
inline I16 operator-(I16 a, I16 b) { return {vsubq_u16(a.v, b.v)}; }
inline I32 operator+(I32 a, I32 b) { return {vaddq_u32(a.v, b.v)}; }
inline I32 operator-(I32 a, I32 b) { return {vsubq_u32(a.v, b.v)}; }
inline I32 operator*(I32 a, I32 b) { return {vmulq_u32(a.v, b.v)}; }
inline F32 operator+(F32 a, F32 b) { return {vaddq_f32(a.v, b.v)}; }
inline F32 operator-(F32 a, F32 b) { return {vsubq_f32(a.v, b.v)}; }
inline F32 operator*(F32 a, F32 b) { return {vmulq_f32(a.v, b.v)}; }

inline int16x8_t as_signed(I16 a) { return vreinterpretq_s16_u16(a.v); }
inline int32x4_t as_signed(I32 a) { return vreinterpretq_s32_u32(a.v); }
inline I32 widened(int16x4_t a) { return {vreinterpretq_u32_s32(vmovl_s16(a))}; }

inline M16 less(I16 a, I16 b) { return {vcltq_s16(as_signed(a), as_signed(b))}; }
inline M32 less(I32 a, I32 b) { return {vcltq_s32(as_signed(a), as_signed(b))}; }
inline M32 less(F32 a, F32 b) { return {vcltq_f32(a.v, b.v)}; }
inline I16 select(M16 mask, I16 a, I16 b) { return {vbslq_u16(mask.v, a.v, b.v)}; }
inline I32 select(M32 mask, I32 a, I32 b) { return {vbslq_u32(mask.v, a.v, b.v)}; }
inline I16 add_if(M16 mask, I16 sum, I16 extra) { return sum + I16{vandq_u16(mask.v, extra.v)}; }
inline I32 add_if(M32 mask, I32 sum, I32 extra) { return sum + I32{vandq_u32(mask.v, extra.v)}; }

inline uint32_t bits(M16 mask) {
  static constexpr uint16_t kPowers[] = {1, 2, 4, 8, 16, 32, 64, 128};
  return vaddvq_u16(vandq_u16(mask.v, vld1q_u16(kPowers)));
}
inline uint32_t bits(M32 mask) {
  static constexpr uint32_t kPowers[] = {1, 2, 4, 8};
  return vaddvq_u32(vandq_u32(mask.v, vld1q_u32(kPowers)));
}

inline I16 running_sum(I16 a) {
  a = a + I16{vextq_u16(vdupq_n_u16(0), a.v, 7)};
  a = a + I16{vextq_u16(vdupq_n_u16(0), a.v, 6)};
  return a + I16{vextq_u16(vdupq_n_u16(0), a.v, 4)};
}
inline I32 running_sum(I32 a) {
  a = a + I32{vextq_u32(vdupq_n_u32(0), a.v, 3)};
  return a + I32{vextq_u32(vdupq_n_u32(0), a.v, 2)};
}
inline I16 last_lane(I16 a) { return {vdupq_laneq_u16(a.v, 7)}; }
inline I32 last_lane(I32 a) { return {vdupq_laneq_u32(a.v, 3)}; }

inline void load_pixels(const int16_t* from, I16& pixels) { pixels = I16::load(from); }
inline void load_pixels(const int16_t* from, I32& pixels) { pixels = widened(vld1_s16(from)); }
inline void load_pixels(const int16_t* from, I32& even, I32& odd) {
  const int16x4x2_t apart = vld2_s16(from);
  even = widened(apart.val[0]);
  odd = widened(apart.val[1]);
}
inline void load_pixels(const int16_t* from, I16& even, I16& odd) {
  const I16 a = I16::load(from), b = I16::load(from + 8);
  even = {vuzp1q_u16(a.v, b.v)};
  odd = {vuzp2q_u16(a.v, b.v)};
}
inline void store_low_bytes(I16 a, uint8_t* to) { vst1_u8(to, vmovn_u16(a.v)); }
inline void store_low_bytes(I32 a, uint8_t* to) {
  const uint16x4_t halves = vmovn_u32(a.v);
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));
  std::memcpy(to, &bytes, 4);
}

inline F32 to_float(I32 a) { return {vcvtq_f32_s32(as_signed(a))}; }
inline I32 truncate(F32 a) { return {vreinterpretq_u32_s32(vcvtq_s32_f32(a.v))}; }
inline F32 min(F32 a, F32 b) { return {vminq_f32(a.v, b.v)}; }
inline F32 max(F32 a, F32 b) { return {vmaxq_f32(a.v, b.v)}; }

inline I16 number_of(const M16* bit, int n_bits) {
  uint16x8_t number = vshrq_n_u16(bit[n_bits - 1].v, 15);
  for (int k = n_bits - 2; k >= 0; --k) number = vsliq_n_u16(bit[k].v, number, 1);
  return {number};
}
inline I16 pack_bits(const M16 (&bit)[8]) { return number_of(bit, 8); }

struct Subset {
  uint8x16x2_t bytes;
  explicit Subset(const uint32_t* subset)
      : bytes{{vld1q_u8((const uint8_t*)subset), vld1q_u8((const uint8_t*)subset + 16)}} {}
  M16 contains(const M16 (&bit)[8]) const {
    const uint8x16_t byte = vqtbl2q_u8(bytes, vreinterpretq_u8_u16(number_of(bit + 3, 5).v));
    const uint16x8_t wanted = vshlq_u16(vdupq_n_u16(1), as_signed(number_of(bit, 3)));
    return {vtstq_u16(vreinterpretq_u16_u8(byte), wanted)};
  }
};

inline I16 shuffle_blocks(const uint8_t* row, const int32_t* starts, I16 pattern) {
  return {
      vreinterpretq_u16_u8(vqtbl1q_u8(vld1q_u8(row + *starts), vreinterpretq_u8_u16(pattern.v)))};
}
inline I16 blend_pairs(I16 pairs, I16 weights) {
  const uint16x8_t first = vmlal_u8(vdupq_n_u16(0x8000), vmovn_u16(pairs.v), vmovn_u16(weights.v));
  return {vmlal_u8(first, vshrn_n_u16(pairs.v, 8), vshrn_n_u16(weights.v, 8))};
}
inline I16 blend_rows(I16 top, I16 bottom, int weight) {
  auto blend = [&](int16x4_t a, int16x4_t b) {
    return vrshrn_n_s32(vmlal_n_s16(vmull_n_s16(a, int16_t(256 - weight)), b, int16_t(weight)), 16);
  };
  const int16x8_t a = as_signed(top), b = as_signed(bottom);
  return {vreinterpretq_u16_s16(vcombine_s16(blend(vget_low_s16(a), vget_low_s16(b)),
                                             blend(vget_high_s16(a), vget_high_s16(b))))};
}

}  // namespace cascade::neon
