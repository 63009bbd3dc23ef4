// core/window.hpp's feature values, for a vector of windows whose integrals are neighbours.
#pragma once

#include <cstddef>

#include "core/window.hpp"
#include "cpu/kernels/compiler.hpp"

namespace cascade::CASCADE_ISA {

template <class V>
using MaskOf = decltype(less(V(), V()));

// The sums of an LBP feature's cells, while its grid moves down one row of cells at a time.
template <class V>
struct LbpCells {
  V spans[3] = {}, s[3][3] = {};

  // Takes in the next row of corners. The first four rows fill the grid.
  CASCADE_INLINE void move_down(const typename V::Lane* row, const ptrdiff_t* columns,
                                ptrdiff_t at) {
    V corner[4];
    for (int i = 0; i < 4; ++i) corner[i] = V::load(row + (columns[i] + at));
    for (int i = 0; i < 3; ++i) {
      const V span = settled(corner[i + 1] - corner[i]);
      s[0][i] = s[1][i], s[1][i] = s[2][i], s[2][i] = settled(span - spans[i]);
      spans[i] = span;
    }
  }

  // Mask k tells which windows have bit k in their code.
  CASCADE_INLINE void compare(MaskOf<V> (&bit)[8]) const {
    const V under_centre = s[1][1] - V::splat(1);
    const V ring[8] = {s[1][0], s[2][0], s[2][1], s[2][2], s[1][2], s[0][2], s[0][1], s[0][0]};
    for (int k = 0; k < 8; ++k) bit[k] = less(under_centre, ring[k]);
  }
};

template <class V>
struct LbpGrid {
  const typename V::Lane* rows[4];
  ptrdiff_t columns[4];

  CASCADE_INLINE void compare(ptrdiff_t at, MaskOf<V> (&bit)[8]) const {
    LbpCells<V> cells;
    for (int j = 0; j < 4; ++j) cells.move_down(rows[j], columns, at);
    cells.compare(bit);
  }

  CASCADE_INLINE V code(ptrdiff_t at) const {
    MaskOf<V> bit[8];
    compare(at, bit);
    if constexpr (std::is_same_v<V, I16>) {
      return pack_bits(bit);
    } else {
      V sum = V::splat(0);
      for (int k = 0; k < 8; ++k) sum = add_if(bit[k], sum, V::splat(1 << k));
      return sum;
    }
  }
};

CASCADE_INLINE I32 rect_sums(const uint32_t* const* corner, ptrdiff_t at) {
  return (I32::load(corner[0] + at) - I32::load(corner[1] + at)) +
         (I32::load(corner[3] + at) - I32::load(corner[2] + at));
}

// With kSharedEdge, corners 2 and 3 of the first two rectangles are the same.
template <int kRects, bool kSharedEdge = false>
struct HaarRects {
  const uint32_t* corners[4 * kRects];
  F32 weights[kRects];
  const void* norms;

  // `corner(i)` gives the address of corner i % 4 of rectangle i / 4.
  template <class Corner>
  CASCADE_INLINE HaarRects(const float* rect_weights, const void* window_norms, Corner corner)
      : norms(window_norms) {
    for (int i = 0; i < 4 * kRects; ++i) corners[i] = corner(i);
    if (kSharedEdge) corners[6] = corners[2], corners[7] = corners[3];
    for (int r = 0; r < kRects; ++r) weights[r] = F32::splat(rect_weights[r]);
  }

  CASCADE_INLINE F32 value(ptrdiff_t at) const {
    F32 sum = weights[0] * to_float(rect_sums(corners, at));
    for (int r = 1; r < kRects; ++r)
      sum = sum + weights[r] * to_float(rect_sums(corners + 4 * r, at));
    return sum * F32::load(static_cast<const float*>(norms) + at);
  }
};

}  // namespace cascade::CASCADE_ISA
