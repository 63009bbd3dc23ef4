// Brings a frame on the device into the forms that a detector reads.
#pragma once

#include "core/networks/layers.h"
#include "cuda/patches.hpp"

namespace cascade::gpu {

// Another library's image: grey, BGR or BGRA, with any strides.
struct StridedImage {
  const uint8_t* pixels;
  int64_t width, height, channels, across, down, channel_step;
};

// A learned mix of colours, as `Channel` in model/structure.py.
struct Channel {
  int32_t blue, green, red, offset;
};

// A frame is [y, x] in grey or [y, x, 3] in BGR.
cascade_picture picture_of(const Pixels& frame);

// The image as a frame. One that is a frame already is not copied.
Pixels frame_of(const Stream&, StridedImage, std::shared_ptr<void> owner);
// By cv2's INTER_LINEAR_EXACT.
Pixels enlarged(const Stream&, const Pixels& frame, int width, int height);
// The frame in that channel, or in grey, with its edge repeated for `border` pixels on each side.
Pixels one_channel(const Stream&, const Pixels& frame, std::optional<Channel>, int border);

}  // namespace cascade::gpu
