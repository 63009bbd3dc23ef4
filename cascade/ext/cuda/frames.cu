// Each kernel gives a thread to each pixel of its result.
#include "cuda/frames.hpp"

#include "cuda/launch.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kChannelUnit = 16;

__global__ void __launch_bounds__(kThreads) pack_pixels(StridedImage image, uint8_t* out) {
  const int64_t at = thread_in_grid();
  if (at >= image.width * image.height) return;
  const uint8_t* pixel =
      image.pixels + at / image.width * image.down + at % image.width * image.across;
  for (int channel = 0; channel < image.channels; ++channel)
    out[at * image.channels + channel] = pixel[channel * image.channel_step];
}

__global__ void __launch_bounds__(kThreads)
    enlarge_pixels(cascade_picture frame, int64_t width, int64_t height, uint8_t* out) {
  const int64_t at = thread_in_grid();
  if (at >= width * height) return;
  const Tap x = resize_tap(resize_ratio(frame.width, int(width)), frame.width, int(at % width));
  const Tap y = resize_tap(resize_ratio(frame.height, int(height)), frame.height, int(at / width));
  const Tap bytes{x.first * frame.pixel_bytes, x.second * frame.pixel_bytes, x.weight};
  for (int channel = 0; channel < frame.pixel_bytes; ++channel)
    out[at * frame.pixel_bytes + channel] = uint8_t(
        resized_pixel(frame.pixels + y.first * frame.row_bytes + channel,
                      frame.pixels + y.second * frame.row_bytes + channel, bytes, y.weight));
}

__global__ void __launch_bounds__(kThreads)
    mix_channels(cascade_picture frame, bool is_grey, Channel mix, int border, Span<uint8_t> out) {
  if (thread_in_grid() >= out.size) return;
  const int64_t at = thread_in_grid(), width = frame.width + 2 * border;
  const int64_t x = cascade_clamp(at % width - border, 0, frame.width - 1);
  const int64_t y = cascade_clamp(at / width - border, 0, frame.height - 1);
  const uint8_t* pixel = frame.pixels + y * frame.row_bytes + x * frame.pixel_bytes;
  const int32_t blue = pixel[frame.blue], green = pixel[frame.green], red = pixel[frame.red];
  const int32_t sum = mix.blue * blue + mix.green * green + mix.red * red + mix.offset;
  out.data[at] = uint8_t(is_grey ? cascade_grey_of(blue, green, red)
                                 : cascade_clamp(sum / kChannelUnit, 0, 255));
}

std::vector<size_t> frame_shape(size_t width, size_t height, size_t channels) {
  if (channels == 1) return {height, width};
  return {height, width, channels};
}

}  // namespace

cascade_picture picture_of(const Pixels& frame) {
  const std::vector<size_t>& shape = frame.shape;
  require(shape.size() == 2 || (shape.size() == 3 && shape[2] == 3), "a frame must be grey or BGR");
  require(frame.bytes.size && greater(shape[0], shape[1]) < 1 << 22,
          "the picture is empty or too large");
  cascade_picture picture = {};
  picture.pixels = frame.bytes.data;
  picture.width = int32_t(shape[1]), picture.height = int32_t(shape[0]);
  picture.pixel_bytes = shape.size() == 2 ? 1 : 3;
  picture.row_bytes = ptrdiff_t(picture.width) * picture.pixel_bytes;
  picture.green = picture.pixel_bytes / 2, picture.red = picture.pixel_bytes - 1;
  return picture;
}

Pixels frame_of(const Stream& stream, StridedImage image, std::shared_ptr<void> owner) {
  image.channels = lesser<int64_t>(image.channels, 3);
  const auto shape = frame_shape(image.width, image.height, image.channels);
  const size_t n_pixels = shape[0] * shape[1];
  if (image.across == image.channels && image.down == image.width * image.channels &&
      (image.channels == 1 || image.channel_step == 1))
    return {{{const_cast<uint8_t*>(image.pixels), n_pixels * image.channels}, owner}, shape};
  Pixels out = blank(stream, shape);
  launch(stream, pack_pixels, blocks_for(n_pixels, kThreads), kThreads, image, out.bytes.data);
  out.bytes.owner = std::make_shared<std::vector<std::shared_ptr<void>>>(
      std::vector<std::shared_ptr<void>>{out.bytes.owner, owner});
  return out;
}

Pixels enlarged(const Stream& stream, const Pixels& frame, int width, int height) {
  const cascade_picture picture = picture_of(frame);
  require(width >= picture.width && height >= picture.height, "a frame cannot be made smaller");
  const Pixels out = blank(stream, frame_shape(width, height, picture.pixel_bytes));
  launch(stream, enlarge_pixels, blocks_for(size_t(width) * height, kThreads), kThreads, picture,
         width, height, out.bytes.data);
  return out;
}

Pixels one_channel(const Stream& stream, const Pixels& frame, std::optional<Channel> channel,
                   int border) {
  require(border >= 0, "a border cannot be negative");
  if (frame.shape.size() == 2 && !channel && !border) return frame;
  const cascade_picture picture = picture_of(frame);
  const Pixels out = blank(stream, {frame.shape[0] + 2 * border, frame.shape[1] + 2 * border});
  launch(stream, mix_channels, blocks_for(out.bytes.size, kThreads), kThreads, picture, !channel,
         channel.value_or(Channel{}), border, out.bytes.span());
  return out;
}

}  // namespace cascade::gpu
