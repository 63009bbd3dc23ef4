// Kernels on patches give each a warp, and those on images give each pixel a thread.
#include "cuda/patches.hpp"

#include "cuda/launch.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;

// The bits are those of backends/protocol.py.
enum Orientation { kMirrored = 1, kUpsideDown = 2, kTransposed = 4, kNegated = 8 };

__global__ void __launch_bounds__(kThreads) turn_pixels(Image image, int bits, uint8_t* out) {
  const int64_t at = thread_in_grid();
  if (at >= image.width * image.height) return;
  int64_t x = bits & kTransposed ? at / image.height : at % image.width;
  int64_t y = bits & kTransposed ? at % image.height : at / image.width;
  if (bits & kMirrored) x = image.width - 1 - x;
  if (bits & kUpsideDown) y = image.height - 1 - y;
  out[at] = image.pixels[y * image.width + x] ^ (bits & kNegated ? 255 : 0);
}

__global__ void __launch_bounds__(kThreads)
    cut_windows(const Image* images, Span<Tile> tiles, int width, int height, uint8_t* patches) {
  const size_t patch = thread_in_grid() / kWarp;
  if (patch >= tiles.size) return;
  const Tile tile = tiles.data[patch];
  const Image image = images[tile.image];
  const double x_ratio = resize_ratio(int(image.width), tile.level_width);
  const double y_ratio = resize_ratio(int(image.height), tile.level_height);
  for (int x = lane_index(); x < width; x += kWarp) {
    const Tap x_tap = resize_tap(x_ratio, int(image.width), tile.x + x);
    for (int y = 0; y < height; ++y) {
      const Tap y_tap = resize_tap(y_ratio, int(image.height), tile.y + y);
      patches[(patch * height + y) * width + x] =
          uint8_t(resized_pixel(image.pixels + y_tap.first * image.width,
                                image.pixels + y_tap.second * image.width, x_tap, y_tap.weight));
    }
  }
}

__global__ void __launch_bounds__(kThreads)
    warp_crops(const uint8_t* crops, Span<Warp> warps, int width, int height, uint8_t* patches) {
  const size_t patch = thread_in_grid() / kWarp;
  if (patch >= warps.size) return;
  const Warp one = warps.data[patch];
  for (int at = lane_index(); at < width * height; at += kWarp)
    patches[patch * width * height + at] = warped_pixel(crops, one, at % width, at / width);
}

// Without `shares`, each source takes the place of its patch.
__global__ void __launch_bounds__(kThreads)
    blend_patches(Span<const uint8_t*> sources, const uint8_t* shares, size_t area,
                  uint8_t* patches) {
  const size_t number = thread_in_grid() / kWarp;
  if (number >= sources.size) return;
  const uint8_t* source = sources.data[number];
  uint8_t* patch = patches + number * area;
  for (size_t at = lane_index(); at < area; at += kWarp)
    patch[at] = shares ? mixed_pixel(patch[at], source[at], shares[number]) : source[at];
}

__global__ void __launch_bounds__(kThreads)
    digest_patches(const uint8_t* patches, size_t area, Span<uint64_t> digests) {
  const size_t patch = thread_in_grid() / kWarp;
  if (patch >= digests.size) return;
  UInt64 sum = 0;
  for (size_t at = 8 * lane_index(); at < area; at += 8 * kWarp)
    sum += digest_term(patches + patch * area, area, at);
  sum = warp_sum(sum);
  if (lane_index() == 0) digests.data[patch] = sum;
}

unsigned a_warp_each(size_t count) { return blocks_for(count, kThreads / kWarp); }

Image image_of(const Pixels& image) {
  require(image.shape.size() == 2, "an image must have two axes");
  return {image.bytes.data, int64_t(image.shape[1]), int64_t(image.shape[0])};
}

size_t area_of(const Pixels& patches) {
  require(patches.shape.size() == 3, "patches must have three axes");
  return patches.shape[1] * patches.shape[2];
}

Buffer<const uint8_t*> addresses(const Stream& stream, const std::vector<Selection>& selections,
                                 size_t area) {
  std::vector<const uint8_t*> all;
  for (const auto& [patches, indices, count] : selections) {
    require(area_of(*patches) == area, "the patches must be of one size");
    for (size_t i = 0; i < count; ++i) {
      require(size_t(indices[i]) < patches->shape[0], "a selected patch does not exist");
      all.push_back(patches->bytes.data + indices[i] * area);
    }
  }
  return stream.upload(all);
}

}  // namespace

Pixels blank(const Stream& stream, std::vector<size_t> shape) {
  size_t size = 1;
  for (const size_t side : shape) size *= side;
  return {stream.allocate<uint8_t>(size), shape};
}

std::vector<Image> image_table(const std::vector<Pixels>& images, const std::vector<Tile>& tiles,
                               int width, int height) {
  for (const Tile& tile : tiles) {
    require(size_t(tile.image) < images.size() && images[tile.image].bytes.size > 0,
            "a tile has no image");
    require_within_level(tile, width, height);
  }
  std::vector<Image> table;
  for (const Pixels& image : images) table.push_back(image_of(image));
  return table;
}

Pixels oriented(const Stream& stream, const Pixels& image, int orientation) {
  const Image source = image_of(image);
  const bool transposed = orientation & kTransposed;
  const Pixels out = blank(stream, {image.shape[transposed], image.shape[!transposed]});
  launch(stream, turn_pixels, blocks_for(out.bytes.size, kThreads), kThreads, source, orientation,
         out.bytes.data);
  return out;
}

Pixels cut(const Stream& stream, const std::vector<Pixels>& images, const std::vector<Tile>& tiles,
           int width, int height) {
  const auto table = stream.upload(image_table(images, tiles, width, height));
  const auto sent = stream.upload(tiles);
  const Pixels out = blank(stream, {tiles.size(), size_t(height), size_t(width)});
  launch(stream, cut_windows, a_warp_each(sent.size), kThreads, table.data, sent.span(), width,
         height, out.bytes.data);
  return out;
}

Pixels warp(const Stream& stream, const Pixels& crops, const std::vector<Warp>& warps, int width,
            int height) {
  for (const Warp& one : warps)
    require(lies_within(one, crops.bytes.size), "a source lies outside the pixels");
  const auto sent = stream.upload(warps);
  const Pixels out = blank(stream, {warps.size(), size_t(height), size_t(width)});
  launch(stream, warp_crops, a_warp_each(sent.size), kThreads, crops.bytes.data, sent.span(), width,
         height, out.bytes.data);
  return out;
}

void mix(const Stream& stream, const Pixels& patches, Selection others, const uint8_t* shares) {
  const auto sources = addresses(stream, {others}, area_of(patches));
  require(sources.size == patches.shape[0], "each patch needs another of its size, and a share");
  const auto sent = stream.upload(shares, sources.size);
  launch(stream, blend_patches, a_warp_each(sources.size), kThreads, sources.span(), sent.data,
         area_of(patches), patches.bytes.data);
}

Pixels gather(const Stream& stream, const std::vector<Selection>& selections) {
  require(!selections.empty(), "there must be a selection");
  const Pixels& first = *selections[0].patches;
  const auto sources = addresses(stream, selections, area_of(first));
  const Pixels out = blank(stream, {sources.size, first.shape[1], first.shape[2]});
  launch(stream, blend_patches, a_warp_each(sources.size), kThreads, sources.span(),
         static_cast<const uint8_t*>(nullptr), area_of(first), out.bytes.data);
  return out;
}

std::vector<uint64_t> digests(const Stream& stream, const Pixels& patches) {
  const size_t area = area_of(patches);
  const auto sums = stream.allocate<uint64_t>(patches.shape[0]);
  launch(stream, digest_patches, a_warp_each(sums.size), kThreads, patches.bytes.data, area,
         sums.span());
  return stream.fetch(sums.span());
}

}  // namespace cascade::gpu
