// The candidates of a batch of frames on the device, and the steps of core/networks that merge
// them.
#pragma once

#include "core/networks/refiner.h"
#include "cuda/device.hpp"

namespace cascade::gpu {

// The candidates of one frame.
struct List {
  int64_t first;   // where they lie
  int64_t number;  // of the first one, when those of all frames are counted through
  int32_t count;
};

// As kernels take them.
struct Lists {
  cascade_candidate* all;
  Span<List> lists;
  size_t total;
};

class Candidates {
 public:
  Candidates(const Stream&, const std::vector<std::vector<cascade_candidate>>& by_frame);
  // Waits for the kernel that fills `all`, and counts in `counts` how much of each room it used.
  Candidates(const Stream&, Buffer<cascade_candidate> all, std::vector<List> rooms,
             const Buffer<int32_t>& counts);

  Lists on_device() const { return {all_.data, table_.span(), total_}; }
  size_t n_frames() const { return lists_.size(); }
  std::vector<std::vector<cascade_candidate>> fetch() const;

  // As cascade_thin(), cascade_merge(), and the end of cascade_refine().
  Candidates thinned() const;
  Candidates merged(int32_t overlap) const;
  Candidates scored(const cascade_refiner&) const;

 private:
  template <class Order>
  Candidates rearranged() const;
  void number_lists();

  Stream stream_;
  Buffer<cascade_candidate> all_;
  std::vector<List> lists_;
  Buffer<List> table_;
  size_t total_ = 0;
};

}  // namespace cascade::gpu
