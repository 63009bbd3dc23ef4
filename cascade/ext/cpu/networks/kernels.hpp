// The networks' kernels, which are compiled once per instruction set, and their arguments.
#pragma once

#include <cstdint>
#include <new>
#include <vector>

#include "core/networks/layers.h"

namespace cascade {

constexpr int kBlock = 16;  // the kernels take a layer's outputs in blocks of this many

inline int whole_blocks(int count) { return (count + kBlock - 1) / kBlock * kBlock; }

// A vector load that crosses a cache line costs the products a quarter of their speed.
template <class T>
struct LineAllocator {
  using value_type = T;
  LineAllocator() = default;
  template <class Other>
  LineAllocator(const LineAllocator<Other>&) {}
  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kLine)); }
  void deallocate(T* values, size_t) { operator delete(values, kLine); }
  bool operator==(const LineAllocator&) const { return true; }
  bool operator!=(const LineAllocator&) const { return false; }
  static constexpr std::align_val_t kLine{64};
};
template <class T>
using Aligned = std::vector<T, LineAllocator<T>>;

// A matrix product in integers. A term is a word of four bytes, or of two 16-bit numbers, and the
// product of two terms is their dot product. The offsets make a convolution of it without a copy.
struct Product {
  const uint8_t* left;
  const int32_t* rows;   // where each row of `left` starts, in bytes
  const int32_t* terms;  // where each term lies within a row, in bytes
  const int32_t* right;  // [term][column]
  int n_rows, n_terms, n_columns;
  int32_t* result;                       // [row][column]
  const int32_t* result_rows = nullptr;  // if given, each row is added to the result at its offset
};

// A layer's sums for some examples, with what batch normalisation makes of them.
struct Normalised {
  const int32_t* sums;  // [place][channel]
  int n_places, channels;
  const int32_t* places;          // where each place lies in the next layer's padded input
  const float *factors, *shifts;  // an activation is sum * factor + shift, cut to 0..127
};

// Part of a training example: a picture seen through an affine map, in changed colours.
struct Warp {
  const uint8_t* pixels;
  int width, height, channels, brightest;
  float origin[2], across[2], down[2];  // the patch's corner and axes, in the picture's pixels
  float colours[3][4];                  // a row of weights and an offset for each channel
};

struct Area {
  int left, top, right, bottom;
};

struct NetworkKernels {
  // The twins of cascade_sample_row and cascade_convolve. The latter takes a layer from run.cpp.
  void (*sample_row)(const cascade_picture*, const cascade_sampling*, uint8_t*);
  void (*convolve)(const cascade_layer*, const cascade_map*, int32_t, int32_t, uint8_t*);

  void (*multiply_bytes)(const Product&);  // the left's bytes have seven bits, the right's a sign
  void (*multiply_shorts)(const Product&);
  // `totals` gets each channel's sum of the sums, and then that of their squares.
  void (*moments)(const int32_t* sums, int n_places, int channels, float* totals);
  void (*activate)(const Normalised&, uint8_t* activations);
  // `gradients` are those of the activations. Counting only where these were not cut, `totals` gets
  // each channel's sum of them, the sum of them times the sums, and the largest one's size.
  void (*gradient_moments)(const Normalised&, const int32_t* gradients, float* totals);
  // Each sum's gradient is a * its activation's + b * the sum + c, with a row of `terms` for each.
  void (*sum_gradients)(const Normalised&, const int32_t* gradients, const float* terms,
                        int16_t* result);
  // Words whose halves come from two arrays, one after the other, of `count` numbers each.
  void (*pair_bytes)(const uint8_t* from, int count, int32_t* pairs);
  void (*pair_shorts)(const int16_t* from, int count, int32_t* pairs);
  void (*add_scaled)(const int32_t* from, float scale, int count, float* to);
  // result[i][j] is the sum over k of left[i * row_step + k * term_step] * right[k][j].
  void (*multiply_floats)(const float* left, int row_step, int term_step, const float* right,
                          int n_rows, int n_terms, int n_columns, float* result);
  void (*warp)(const Warp&, Area, int side, uint8_t* patch);
  void (*normalise)(uint8_t* patch, int32_t count);
};

// Gradients are rounded to at most this size. So many terms, each two products of a gradient with a
// weight or an activation, then add up within 32 bits.
constexpr int kMostGradient = 8191, kMostGradientTerms = 1024;
constexpr int kMostPatchSide = 256;

}  // namespace cascade
