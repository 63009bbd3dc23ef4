// A model on the device, and its scan. backends/protocol.py states what it does.
#pragma once

#include <mutex>

#include "cuda/pyramid.hpp"

namespace cascade::gpu {

struct Hit {
  int32_t tile, x, y;
  double score;
};

// A scan that is under way.
struct Scanning {
  Stream stream;
  std::vector<Pixels> images;  // another library's must outlast the work
  Buffer<Hit> list;            // the first entry holds the number of hits instead
  Download start;              // of the list, which is nearly always all of it
  size_t n_sent, max_hits;

  // By tile, then y, then x. Nothing if there are too many.
  std::optional<std::vector<Hit>> wait() const;
};

class Scanner {
 public:
  // Batches get fewer points than `batch_points` when the device is full.
  Scanner(Stream, const Model& on_host, size_t n_trees, size_t n_nodes, size_t n_leaves,
          size_t batch_points);

  const Stream& stream() const { return stream_; }
  const Model& model() const { return model_; }
  // Leaves the hits on the device, in a list like that of `Scanning` and in no order.
  Buffer<Hit> find(const std::vector<Pixels>&, const std::vector<Tile>&, bool skip,
                   size_t max_hits);
  Scanning start(std::vector<Pixels> images, const std::vector<Tile>&, bool skip, size_t max_hits);

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_for(const std::vector<Image>&, const Image* on_device,
                                       const std::vector<Tile>&, size_t batch_points);
  void scan_batch(const Image* images, const Layout&, bool skip, const Buffer<Hit>& list) const;

  Stream stream_;
  Buffer<Stage> stages_;
  Buffer<Tree> trees_;
  Buffer<Node> nodes_;
  Buffer<float> leaves_;
  Model model_;
  const size_t batch_points_;
  std::mutex mutex_;
  std::shared_ptr<const Plan> last_plan_;
};

}  // namespace cascade::gpu
