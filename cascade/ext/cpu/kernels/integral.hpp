// A strip's integral images, a row at a time, in the layout of scan_plan.hpp.
#pragma once

#include "cpu/kernels/resize.hpp"

namespace cascade::CASCADE_ISA {

// Writes `above` plus the running sums of value(pixel - 128), for integral columns 0..n_pixels.
template <class V, class Value>
void integrate_row(const int16_t* pixels, int n_pixels, Layout layout,
                   const typename V::Lane* above, typename V::Lane* row, Value value) {
  V before = V::splat(0);
  for (int i = 0; i * layout.step <= n_pixels; i += V::lanes) {
    V even, odd = V::splat(0);
    if (layout.step == 2) {
      load_pixels(pixels + 2 * i, even, odd);
      odd = value(odd);
    } else {
      load_pixels(pixels + i, even);
    }
    even = value(even);
    const V sums = running_sum(even + odd), before_odd = before + sums - odd;
    (V::load(above + i) + before_odd - even).store(row + i);
    if (layout.step == 2)
      (V::load(above + layout.half + i) + before_odd).store(row + layout.half + i);
    before = before + last_lane(sums);
  }
}

template <class V>
class StripIntegrals {
 public:
  using Lane = typename V::Lane;

  // The strip has `n_columns` windows across from window `first_column` of the tile.
  StripIntegrals(const Model& model, Layout layout, Image image, Tile tile, int first_column,
                 int n_columns, Scratch& scratch)
      : model_(model),
        layout_(layout),
        width_((n_columns - 1) * tile.step + model.width),
        height_((tile.rows - 1) * tile.step + model.height),
        top_(tile.y),
        resizer_(image, tile, tile.x + first_column * tile.step, width_, scratch),
        rows_(scratch.integrals.reserve<Lane>(size_t(band_height() + 1) * layout.stride)) {
    std::memset(rows_, 0, layout.stride * sizeof(Lane));
    if (!model.tilted) return;
    const int n_diagonals = width_ + height_ + 1;
    falling_left_ = scratch.diagonals.reserve<Lane>(2 * n_diagonals);
    falling_right_ = falling_left_ + n_diagonals;
    std::fill_n(falling_left_, 2 * n_diagonals, Lane(0));
  }

  // The integrals of the next kBandRows rows of windows, always at the same address.
  Lane* next_band() {
    int filled = 0;
    if (done_ > 0) {
      filled = std::min(model_.height, done_ - bands_ * kBandRows * layout_.step);
      std::memmove(rows_, rows_ + size_t(kBandRows) * layout_.step * layout_.stride,
                   size_t(filled + 1) * layout_.stride * sizeof(Lane));
    }
    for (; filled < band_height() && done_ < height_; ++filled, ++done_)
      add_row(rows_ + size_t(filled) * layout_.stride);
    ++bands_;
    return rows_;
  }

 private:
  int band_height() const { return kBandRows * layout_.step + model_.height; }

  void add_row(Lane* above) {
    const int16_t* pixels = resizer_.row(top_ + done_, top_ + height_);
    Lane* row = above + layout_.stride;
    if constexpr (std::is_same_v<V, I16>) {
      integrate_row<V>(pixels, width_, layout_, above, row, [](V p) { return p; });
    } else {
      integrate_row<V>(pixels, width_, layout_, above, row, [](V p) { return p + V::splat(128); });
      if (!model_.haar) return;
      const int squares = kSquarePlane * layout_.plane;
      integrate_row<V>(pixels, width_, layout_, above + squares, row + squares,
                       [](V p) { return (p + V::splat(128)) * (p + V::splat(128)); });
      if (model_.tilted) add_tilted_row(pixels, row + kTiltedPlane * layout_.plane);
    }
  }

  // The tilted integral is the difference of the rows' running sums added along both diagonals.
  // What a diagonal holds on entering the strip cancels in every rectangle.
  void add_tilted_row(const int16_t* pixels, Lane* row) {
    const Layout layout = layout_;
    Lane *left = falling_left_ + done_, *right = falling_right_ + height_ - done_;
    Lane sum = 0, sum_before = 0;
    for (int x = 0, width = width_; x <= width; ++x) {
      row[layout.column(x)] = (left[x] += sum) - (right[x] += sum_before);
      sum_before = sum;
      sum += pixels[x] + 128;
    }
  }

  const Model& model_;
  Layout layout_;
  int width_, height_, top_;
  RowResizer resizer_;
  Lane* rows_;
  Lane *falling_left_ = nullptr, *falling_right_ = nullptr;
  int done_ = 0, bands_ = 0;
};

}  // namespace cascade::CASCADE_ISA
