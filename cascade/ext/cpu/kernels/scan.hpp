// Scans a tile, a band at a time. Lanes are neighbouring windows, until so few are left that
// packing them pays.
#pragma once

#include "cpu/kernels/integral.hpp"
#include "cpu/kernels/vector_list.hpp"
#ifdef CASCADE_PACKING
#include "cpu/kernels/packing.hpp"
#endif

namespace cascade::CASCADE_ISA {

// Not inlined: GCC vectorises this loop only when it cannot see how long it is.
CASCADE_NOINLINE static void haar_norms(double area, const int32_t* sums, const uint32_t* squares,
                                        int count, float* __restrict norms) {
  for (int i = 0; i < count; ++i) norms[i] = haar_norm(area, sums[i], squares[i]);
}

template <class V, bool kHaar>
class TileScan {
 public:
  TileScan(const ScanPlan& plan, Tile tile, bool skip, Scratch& scratch, std::vector<Hit>& hits)
      : plan_(plan),
        model_(plan.model),
        tile_(tile),
        skip_(skip),
        scratch_(scratch),
        hits_(hits),
        skipped_column_(scratch.skips.reserve<int32_t>(tile.rows)),
        list_(plan, tile.step, scratch) {
    std::fill_n(skipped_column_, tile.rows, -1);
  }

  void run(Image image) {
    for (strip_column_ = 0; strip_column_ < tile_.columns; strip_column_ += kStripColumns) {
      const int columns = std::min(kStripColumns, tile_.columns - strip_column_);
      StripIntegrals<V> integrals(model_, list_.layout, image, tile_, strip_column_, columns,
                                  scratch_);
      for (band_row_ = 0; band_row_ < tile_.rows; band_row_ += kBandRows) {
        list_.base = integrals.next_band();
        scan_band(columns);
      }
    }
  }

 private:
  using List = VectorList<V, kHaar>;

  void scan_band(int columns) {
    list_band(columns);
    for (int s = 0; s < model_.n_stages && list_.count > 0;) s = run_from(s);
    report_hits();
  }

  // Runs stage s, and perhaps more. Returns the next.
  int run_from(int s) {
    if (s > 0 && plan_.stages[s].passes_all()) return s + 1;
#ifdef CASCADE_PACKING
    if (Packer<V, kHaar> packer(plan_, scratch_); s > 0 && !list_.across && packer.pays(list_, s))
      return packer.run(list_, s);
#endif
    list_.run_stage(s);
    if (s == 0 && skip_) apply_skip();
    list_.prepare_stage(s + 1);
    return s + 1;
  }

  void list_band(int columns) {
    int count = 0;
    for (int row = 0, rows = std::min(kBandRows, tile_.rows - band_row_); row < rows; ++row) {
      const int row_start = row * row_stride();
      if constexpr (kHaar) normalise(row_start, columns);
      for (int column = 0; column < columns; column += V::lanes) {
        const int at = row_start + column;
        uint32_t live = uint32_t(List::kAllLanes >> std::max(0, column + V::lanes - columns));
        if constexpr (kHaar) live &= bits(less(F32::splat(0), F32::load(list_.norms() + at)));
        list_.at[count] = at;
        row_[count] = row;
        list_.live[count] = live;
        count += live != 0;
      }
    }
    list_.count = count;
    const bool walks = std::is_same_v<V, I16> && model_.n_stages && plan_.stages[0].only_stumps;
    list_.across = walks ? (columns + V::lanes - 1) / V::lanes : 0;
  }

  // Stores the norms of a row of windows.
  void normalise(int at, int columns) {
    const Rect inner = inner_rect(model_.width, model_.height);
    const uint32_t* corners[4];
    for (int corner = 0; corner < 4; ++corner) {
      const Point p = rect_corner(inner, false, corner);
      corners[corner] = list_.base + list_.layout.offset(kSumPlane, p.x, p.y) + at;
    }
    int32_t sums[kStripColumns];
    uint32_t squares[kStripColumns];
    float found[kStripColumns];
    int count = 0;
    do {
      rect_sums(corners, count).store(sums + count);
      rect_sums(corners, count + kSquarePlane * list_.layout.plane).store(squares + count);
    } while ((count += V::lanes) < columns);
    haar_norms(inner.width * inner.height, sums, squares, count, found);
    for (int i = 0; i < count; i += V::lanes) F32::load(found + i).store(list_.norms() + at + i);
  }

  void apply_skip() {
    for (int i = 0, count = list_.count; i < count; ++i) {
      const int column = strip_column_ + list_.at[i] - row_[i] * row_stride();
      int32_t& skipped_column = skipped_column_[band_row_ + row_[i]];
      const uint32_t first_skipped = skipped_column == column;
      const uint64_t skipped =
          skipped_positions(list_.rejected[i] & ~first_skipped) | first_skipped;
      list_.live[i] &= ~uint32_t(skipped);
      skipped_column = skipped >> V::lanes ? column + V::lanes : -1;
    }
  }

  void report_hits() {
    [[maybe_unused]] const size_t first = hits_.size();
    const bool in_vectors = !kHaar && model_.n_stages && plan_.stages.back().only_stumps;
    for (int i = 0; i < list_.count; ++i)
      for (uint32_t live = list_.live[i]; live; live &= live - 1) {
        const int at = list_.at[i] + lowest_bit(live);
        hits_.push_back(
            {tile_.x + (strip_column_ + at % row_stride()) * tile_.step,
             tile_.y + (band_row_ + at / row_stride()) * tile_.step,
             model_.n_stages && !in_vectors ? list_.exact_sum(at, model_.n_stages - 1) : 0});
      }
    if constexpr (!kHaar)
      if (in_vectors && list_.count > 0) list_.score_hits(&hits_[first]);
  }

  int row_stride() const { return list_.layout.step * list_.layout.stride; }

  const ScanPlan& plan_;
  const Model model_;
  const Tile tile_;
  const bool skip_;
  Scratch& scratch_;
  std::vector<Hit>& hits_;
  int32_t* const skipped_column_;  // per row, the column after a vector that is to be skipped
  int strip_column_ = 0, band_row_ = 0;
  List list_;
  int32_t row_[List::kMostVectors];  // of each vector, until the first compaction
};

inline void scan_tile(const ScanPlan& plan, Image image, Tile tile, bool skip, Scratch& scratch,
                      std::vector<Hit>& hits) {
  if (plan.model.haar)
    TileScan<I32, true>(plan, tile, skip, scratch, hits).run(image);
  else if (plan.narrow)
    TileScan<I16, false>(plan, tile, skip, scratch, hits).run(image);
  else
    TileScan<I32, false>(plan, tile, skip, scratch, hits).run(image);
}

}  // namespace cascade::CASCADE_ISA
