// Images and patches on the device. backends/protocol.py states what each function does.
#pragma once

#include "core/patches.hpp"
#include "cuda/device.hpp"

namespace cascade::gpu {

// Contiguous bytes: an image, patches, or packed crops.
struct Pixels {
  Buffer<uint8_t> bytes;
  std::vector<size_t> shape;
};

struct Image {
  const uint8_t* pixels;
  int64_t width, height;
};

struct Selection {
  const Pixels* patches;
  const int64_t* indices;
  size_t count;
};

// Checks that the tiles lie within their levels, and that each has an image.
std::vector<Image> image_table(const std::vector<Pixels>&, const std::vector<Tile>&, int width,
                               int height);

Pixels blank(const Stream&, std::vector<size_t> shape);
Pixels oriented(const Stream&, const Pixels& image, int orientation);
Pixels cut(const Stream&, const std::vector<Pixels>& images, const std::vector<Tile>&, int width,
           int height);
Pixels warp(const Stream&, const Pixels& crops, const std::vector<Warp>&, int width, int height);
void mix(const Stream&, const Pixels& patches, Selection others, const uint8_t* shares);
Pixels gather(const Stream&, const std::vector<Selection>&);
std::vector<uint64_t> digests(const Stream&, const Pixels& patches);

}  // namespace cascade::gpu
