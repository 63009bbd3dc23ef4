// What training a network needs beside the products: batch normalisation, and drawing examples.
// Lanes are channels, so no float sum crosses lanes, and all instruction sets round alike.
#pragma once

#include <algorithm>
#include <cstring>

#include "core/networks/refiner.h"
#include "cpu/kernels/layers.hpp"

namespace cascade::CASCADE_ISA::networks {

inline F32 as_floats(const int32_t* from) { return to_float(I32::load(from)); }

inline void moments(const int32_t* sums, int n_places, int channels, float* totals) {
  for (int block = 0; block < channels; block += kBlock) {
    F32 plain[kVectors], squares[kVectors];
    for (int v = 0; v < kVectors; ++v) plain[v] = squares[v] = F32::splat(0);
    for (ptrdiff_t place = 0; place < n_places; ++place)
      for (int v = 0; v < kVectors; ++v) {
        const F32 sum = as_floats(sums + place * channels + block + v * F32::lanes);
        plain[v] = plain[v] + sum, squares[v] = squares[v] + sum * sum;
      }
    for (int v = 0; v < kVectors; ++v) {
      plain[v].store(totals + block + v * F32::lanes);
      squares[v].store(totals + channels + block + v * F32::lanes);
    }
  }
}

inline F32 normalised(const Normalised& n, F32 sum, int channel) {
  return sum * F32::load(n.factors + channel) + F32::load(n.shifts + channel);
}

inline void activate(const Normalised& layer, uint8_t* activations) {
  const Normalised n = layer;
  const F32 most = F32::splat(CASCADE_MOST_ACTIVE), zero = F32::splat(0), half = F32::splat(0.5f);
  for (ptrdiff_t place = 0; place < n.n_places; ++place) {
    uint8_t* const to = activations + n.places[place];
    for (int at = 0; at < n.channels; at += F32::lanes) {
      const F32 value = normalised(n, as_floats(n.sums + place * n.channels + at), at);
      store_low_bytes(truncate(min(max(value, zero), most) + half), to + at);
    }
  }
}

// An activation's gradient, or 0 where the activation was cut.
inline F32 passed(const Normalised& n, F32 sum, const int32_t* gradients, int channel) {
  const F32 half = F32::splat(CASCADE_MOST_ACTIVE / 2.f), off = normalised(n, sum, channel) - half;
  return to_float(
      add_if(less(off * off, half * half), I32::splat(0), I32::load(gradients + channel)));
}

inline void gradient_moments(const Normalised& layer, const int32_t* gradients, float* totals) {
  const Normalised n = layer;
  const F32 zero = F32::splat(0);
  for (int block = 0; block < n.channels; block += kBlock) {
    F32 found[3][kVectors];
    for (int v = 0; v < kVectors; ++v) found[0][v] = found[1][v] = found[2][v] = zero;
    for (ptrdiff_t place = 0; place < n.n_places; ++place)
      for (int v = 0; v < kVectors; ++v) {
        const int at = block + v * F32::lanes;
        const F32 sum = as_floats(n.sums + place * n.channels + at);
        const F32 gradient = passed(n, sum, gradients + n.places[place], at);
        found[0][v] = found[0][v] + gradient, found[1][v] = found[1][v] + gradient * sum;
        found[2][v] = max(found[2][v], max(gradient, zero - gradient));
      }
    for (int kind = 0; kind < 3; ++kind)
      for (int v = 0; v < kVectors; ++v)
        found[kind][v].store(totals + kind * n.channels + block + v * F32::lanes);
  }
}

inline void sum_gradients(const Normalised& layer, const int32_t* gradients, const float* terms,
                          int16_t* result) {
  constexpr int kRun = 1024;
  const Normalised n = layer;
  const float *a = terms, *b = a + n.channels, *c = b + n.channels;
  // They are rounded as numbers from 0 up, where truncating is the same as flooring.
  const F32 middle = F32::splat(kMostGradient + 0.5f), most = F32::splat(2 * kMostGradient);
  int32_t run[kRun];
  for (ptrdiff_t place = 0; place < n.n_places;) {
    int count = 0;
    for (; count + n.channels <= kRun && place < n.n_places; ++place, count += n.channels)
      for (int at = 0; at < n.channels; at += F32::lanes) {
        const F32 sum = as_floats(n.sums + place * n.channels + at);
        const F32 value = passed(n, sum, gradients + n.places[place], at) * F32::load(a + at) +
                          (sum * F32::load(b + at) + F32::load(c + at));
        truncate(min(max(value + middle, F32::splat(0)), most)).store(run + count + at);
      }
    for (int i = 0; i < count; ++i) result[i] = int16_t(run[i] - kMostGradient);
    result += count;
  }
}

template <class T>
void pair(const T* __restrict from, int count, int32_t* __restrict pairs) {
  for (int i = 0; i < count; ++i)
    pairs[i] = int32_t(uint32_t(uint16_t(from[i])) | uint32_t(uint16_t(from[count + i])) << 16);
}

inline void add_scaled(const int32_t* from, float scale, int count, float* to) {
  for (int i = 0; i < count; i += F32::lanes)
    (F32::load(to + i) + as_floats(from + i) * F32::splat(scale)).store(to + i);
}

// Each pixel is the mean of 2 x 2 taps. The loops are simple enough for compilers to vectorise.
template <int kChannels>
void warp_as(const Warp w, Area area, int pixel_step, int row_step, uint8_t* patch) {
  constexpr uint32_t kOutside = CASCADE_OUTSIDE * 0x010101u;
  const int count = area.right - area.left, n_taps = 2 * count;
  const int32_t last = (w.width * w.height - 1) * kChannels - (kChannels == 3);
  const float width = float(w.width), height = float(w.height);
  // The scenes are far larger than the caches, so the pixels of a later row are asked for early.
  const int32_t ahead = (int32_t(3 * w.down[1]) * w.width + int32_t(3 * w.down[0])) * kChannels;
  constexpr int kPrefetchStep = 7;
  int32_t offsets[4 * kMostPatchSide];
  uint32_t taps[4 * kMostPatchSide], mixed[kMostPatchSide];
  for (int row = area.top; row < area.bottom; ++row) {
    for (int half = 0; half < 2; ++half) {
      const float u = float(area.left) + 0.25f, v = float(row) + 0.25f + 0.5f * float(half);
      const float left = w.origin[0] + u * w.across[0] + v * w.down[0], dx = w.across[0] / 2;
      const float top = w.origin[1] + u * w.across[1] + v * w.down[1], dy = w.across[1] / 2;
      for (int i = 0; i < n_taps; ++i) {
        const float x = left + float(i) * dx, y = top + float(i) * dy;
        const bool inside = (x >= 0) & (x < width) & (y >= 0) & (y < height);
        const int32_t at = int32_t(inside ? y : 0.f) * w.width + int32_t(inside ? x : 0.f);
        offsets[half * n_taps + i] = (inside & (at * kChannels <= last)) ? at * kChannels : -1;
      }
    }
    for (int i = 0; i < 2 * n_taps; i += kPrefetchStep)
      CASCADE_PREFETCH(w.pixels + std::clamp(offsets[i] + ahead, 0, std::max(last, 0)));
    for (int i = 0; i < 2 * n_taps; ++i) {
      uint32_t word = kOutside;
      if (offsets[i] >= 0) std::memcpy(&word, w.pixels + offsets[i], kChannels == 3 ? 4 : 1);
      taps[i] = word;
    }
    for (int i = 0; i < count; ++i) {
      const uint32_t a = taps[2 * i], b = taps[2 * i + 1];
      const uint32_t c = taps[n_taps + 2 * i], d = taps[n_taps + 2 * i + 1];
      const uint32_t outer = (a & 0xff00ff) + (b & 0xff00ff) + (c & 0xff00ff) + (d & 0xff00ff);
      const uint32_t inner = (a & 0xff00) + (b & 0xff00) + (c & 0xff00) + (d & 0xff00);
      const float sums[3] = {float(int32_t(outer & 0xffff)), float(int32_t(inner >> 8)),
                             float(int32_t(outer >> 16))};
      uint32_t word = 0;
      for (int channel = 0; channel < kChannels; ++channel) {
        float value = w.colours[channel][3];
        for (int k = 0; k < kChannels; ++k) value += w.colours[channel][k] / 4 * sums[k];
        word |= uint32_t(std::min(std::max(int32_t(value), 0), w.brightest)) << 8 * channel;
      }
      mixed[i] = word;
    }
    uint8_t* const out = patch + row * row_step + area.left * pixel_step;
    for (int i = 0; i < count; ++i) std::memcpy(out + i * pixel_step, mixed + i, kChannels);
  }
}

inline void warp(const Warp& given, Area area, int side, uint8_t* patch) {
  Warp w = given;
  int pixel_step = w.channels, row_step = side * w.channels;
  if (w.across[0] * w.across[0] < w.across[1] * w.across[1]) {  // follow the picture's own rows
    std::swap(w.across, w.down), std::swap(pixel_step, row_step);
    area = {area.top, area.left, area.bottom, area.right};
  }
  if (area.left < area.right)
    (w.channels == 3 ? warp_as<3> : warp_as<1>)(w, area, pixel_step, row_step, patch);
}

constexpr NetworkKernels kNetworkKernels{
    sample_row, convolve,         multiply<true>, multiply<false>,  moments,
    activate,   gradient_moments, sum_gradients,  pair<uint8_t>,    pair<int16_t>,
    add_scaled, multiply_floats,  warp,           cascade_normalise};

}  // namespace cascade::CASCADE_ISA::networks
