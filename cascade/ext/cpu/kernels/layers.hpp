// The two loops that a stored network spends its time in. They give the bits of core/networks.
#pragma once

#include <algorithm>
#include <cstring>

#include "cpu/kernels/products.hpp"

namespace cascade::CASCADE_ISA::networks {

// For packed BGR or grey pictures. A pixel's channels are summed as 16-bit fields of one word.
template <int kTaps, int kChannels>
void sample_packed(const cascade_picture& picture, const cascade_sampling& how, uint8_t* out) {
  const uint8_t* rows[kTaps];
  for (int j = 0; j < kTaps; ++j) rows[j] = picture.pixels + how.rows[j] * picture.row_bytes;
  // A pixel is read as four bytes, so the plain loop takes those near the picture's sides.
  const int last_safe = picture.width - (kChannels == 3 ? 2 : 1);
  const int32_t* columns = how.columns;
  for (int x = 0; x < how.width; ++x, columns += kTaps, out += kChannels) {
    if (columns[0] < 0 || unsigned(columns[kTaps - 1]) > unsigned(last_safe) || last_safe < 0) {
      const cascade_sampling one{1, kChannels, kTaps, columns, how.rows};
      cascade_sample_row(&picture, &one, out);
      continue;
    }
    uint32_t blue_red = 0, green = 0;
    for (int i = 0; i < kTaps; ++i)
      for (int j = 0; j < kTaps; ++j) {
        uint32_t word = 0;
        std::memcpy(&word, rows[j] + ptrdiff_t(columns[i]) * kChannels, kChannels == 3 ? 4 : 1);
        blue_red += word & 0xff00ff, green += word & 0xff00;
      }
    out[0] = uint8_t((blue_red & 0xffff) / (kTaps * kTaps));
    if constexpr (kChannels == 3) {
      out[1] = uint8_t((green >> 8) / (kTaps * kTaps));
      out[2] = uint8_t((blue_red >> 16) / (kTaps * kTaps));
    }
  }
}

inline void sample_row(const cascade_picture* picture, const cascade_sampling* how, uint8_t* out) {
  static constexpr decltype(&sample_packed<1, 1>) kSamplers[][2] = {
      {sample_packed<1, 1>, sample_packed<1, 3>},
      {sample_packed<2, 1>, sample_packed<2, 3>},
      {sample_packed<3, 1>, sample_packed<3, 3>},
      {sample_packed<4, 1>, sample_packed<4, 3>}};
  const bool is_inside = how->rows[0] >= 0 && how->rows[how->taps - 1] >= 0;
  if (is_inside && picture->pixel_bytes == how->channels && picture->blue == 0)
    kSamplers[how->taps - 1][how->channels == 3](*picture, *how, out);
  else
    cascade_sample_row(picture, how, out);
}

inline void convolve(const cascade_layer* layer, const cascade_map* input, int32_t columns,
                     int32_t rows, uint8_t* result) {
  constexpr int kMostPlaces = 40, kMostSums = 2560, kMostTerms = 2048;
  const int outputs = layer->outputs, padded = whole_blocks(outputs), channels = input->channels;
  int32_t terms[kMostTerms], starts[kMostPlaces], n_terms = 0;
  alignas(64) int32_t sums[kMostSums];
  uint8_t values[kMostSums];
  for (int y = 0; y < layer->kernel; ++y)
    for (int at = 0; at < layer->kernel * channels; at += 4)
      terms[n_terms++] = y * input->width * channels + at;
  const int32_t *biases = layer->biases, *scales = layer->scales, *limits = scales + padded;
  const int most_places = std::min(kMostPlaces, kMostSums / padded);
  for (int x = 0, y = 0; y < rows;) {
    int count = 0;
    for (; count < most_places && y < rows; ++count) {
      starts[count] = (y * input->width + x) * layer->stride * channels;
      if (++x == columns) x = 0, ++y;
    }
    multiply<true>({input->values, starts, terms, reinterpret_cast<const int32_t*>(layer->weights),
                    count, n_terms, padded, sums});
    for (int32_t* place = sums; place < sums + count * padded; place += padded)
      for (int at = 0; at < padded; at += I32::lanes) {
        const I32 sum = I32::load(place + at) + I32::load(biases + at), zero = I32::splat(0);
        const I32 limit = I32::load(limits + at);
        const I32 cut = select(less(sum, zero), zero, select(less(sum, limit), sum, limit));
        (cut * I32::load(scales + at)).store(place + at);
      }
    for (int i = 0; i < count * padded; ++i)
      values[i] = uint8_t(std::min<int32_t>(sums[i] >> CASCADE_SCALE_BITS, CASCADE_MOST_ACTIVE));
    if (padded == outputs)
      std::memcpy(result, values, count * outputs);
    else
      for (int i = 0; i < count; ++i)
        std::memcpy(result + i * outputs, values + i * padded, outputs);
    result += count * outputs;
  }
}

}  // namespace cascade::CASCADE_ISA::networks
