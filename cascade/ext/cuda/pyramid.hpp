// The integrals of the pixels under a batch of tiles.
#pragma once

#include "core/resize.hpp"
#include "cuda/patches.hpp"

namespace cascade::gpu {

// The pixels under a tile's windows. Each `first_` counts what the earlier regions of the batch
// take: (width + 1) * (height + 1) points, `height` rows, and width + height + 1 lines.
struct Region {
  Tile tile;
  int32_t number;  // what hits give as their tile
  int32_t width, height, first_point, first_row, first_line;
};

// All that follows from the tiles and from the images' sizes, and so serves frame after frame.
struct Layout {
  Buffer<Region> regions;
  Buffer<Tap> taps;  // of each region's columns, then of its rows; one per line
  size_t n_points, n_rows, n_windows;
};

// `squares` and `tilted` are null unless the model needs them.
struct TileIntegrals {
  Span<Region> regions;
  int32_t n_rows;
  uint32_t *sums, *squares, *tilted;

  // The last region whose `kFirst` is at most `index`.
  template <int32_t Region::* kFirst>
  CASCADE_SHARED Region region_of(int index) const {
    int low = 0, high = int(regions.size);
    while (high - low > 1) {
      const int middle = (low + high) / 2;
      if (regions.data[middle].*kFirst <= index) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return regions.data[low];
  }
};

// Batches of at most `most_points`, or of one tile. The images are on the device.
std::vector<Layout> lay_out(const Stream&, const Image* images, const std::vector<Tile>&,
                            const Model&, size_t most_points);

class Pyramid {
 public:
  Pyramid(const Stream&, const Image* images, const Layout&, const Model&);
  TileIntegrals integrals;

 private:
  Buffer<uint32_t> sums_, squares_, tilted_;
};

}  // namespace cascade::gpu
