// The proposer and the refiner of core/networks on the device, for batches of frames.
#pragma once

#include "core/networks/proposer.h"
#include "cuda/candidates.hpp"
#include "cuda/patches.hpp"

namespace cascade::gpu {

// A validated network's layers on the device. Zeros pad the channels of each to whole words.
class Layers {
 public:
  Layers(const Stream&, const std::vector<cascade_layer>& on_host, int channels);

  const std::vector<cascade_layer>& all() const { return layers_; }
  const cascade_layer* on_device() const { return table_.data; }

 private:
  std::vector<cascade_layer> layers_;
  std::vector<std::shared_ptr<void>> numbers_;
  Buffer<cascade_layer> table_;
};

class Proposer {
 public:
  Proposer(const Stream& stream, const std::vector<cascade_layer>& layers, int channels,
           int least_odds)
      : stream_(stream),
        layers_(stream, layers, channels),
        channels_(channels),
        least_odds_(least_odds) {}

  // Each frame has its own least and largest size of an object.
  Candidates propose(const std::vector<Pixels>& frames,
                     const std::vector<std::pair<int, int>>& sizes) const;

 private:
  const Stream stream_;
  const Layers layers_;
  const int channels_, least_odds_;
};

class Refiner {
 public:
  // The layers of `settings` are not read.
  Refiner(const Stream&, const std::vector<cascade_layer>& layers, cascade_refiner settings);

  std::vector<std::vector<cascade_candidate>> refine(const std::vector<Pixels>& frames,
                                                     const Candidates&) const;

 private:
  void look(const cascade_picture* pictures, Lists, size_t first, size_t count) const;

  const Stream stream_;
  const Layers layers_;
  cascade_refiner model_;
};

}  // namespace cascade::gpu
