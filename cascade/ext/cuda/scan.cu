// Stage 0 runs on every window. The later ones run in a few groups, each on the packed survivors of
// the one before, whose number stays on the device.
#include "cuda/scan.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "core/window.hpp"
#include "cuda/launch.cuh"

namespace cascade::gpu {
namespace {

constexpr int kThreads = 128;
constexpr unsigned kMostStageBlocks = 4096;  // two waves on the largest GPUs
constexpr int kLeastTreesToShare = 8;
// Each of these stages starts a group. Early stages drop so many windows that packing repays a
// launch.
constexpr int kGroupStarts[] = {1, 2, 3, 5, 8, 12, 17};
constexpr size_t kHitsSentAtOnce = 8192;  // 200 KB

// A window that has passed the stages so far.
struct Survivor {
  int32_t origin;  // the point at its top left
  int32_t stride;
  float norm;
};

struct Window {
  const uint32_t* sums;
  const uint32_t* tilted_sums;
  int32_t origin, stride;
  float norm;

  CASCADE_SHARED uint32_t sum(int x, int y) const { return sums[origin + y * stride + x]; }
  CASCADE_SHARED uint32_t tilted(int x, int y) const {
    return tilted_sums[origin + y * stride + x];
  }
};

__device__ Window window_of(const TileIntegrals& pyramid, Survivor survivor) {
  return {pyramid.sums, pyramid.tilted, survivor.origin, survivor.stride, survivor.norm};
}

__device__ Survivor window_at(const Model& model, const TileIntegrals& pyramid, int origin,
                              int stride) {
  if (!model.haar) return {origin, stride, 1};
  const Rect inner = inner_rect(model.width, model.height);
  const int32_t sum = rect_sum(Window{pyramid.sums, nullptr, origin, stride, 1}, inner, false);
  const uint32_t squares =
      rect_sum(Window{pyramid.squares, nullptr, origin, stride, 1}, inner, false);
  return {origin, stride, haar_norm(inner.width * inner.height, sum, squares)};
}

struct List {
  Survivor* survivors;
  int32_t* count;
};

// One atomic per warp. Neighbouring windows stay neighbours, and so do their later loads.
__device__ void append(List list, bool passed, Survivor survivor) {
  const unsigned passers = __ballot_sync(kAllLanes, passed);
  if (passers == 0) return;
  const int start =
      __shfl_sync(kAllLanes, lane_index() == 0 ? atomicAdd(list.count, __popc(passers)) : 0, 0);
  if (passed) list.survivors[start + __popc(passers & ((1u << lane_index()) - 1))] = survivor;
}

// A warp walks along a row of windows, since cv2's skip rule carries from each to the next.
__global__ void __launch_bounds__(kThreads)
    first_stage(Model model, TileIntegrals pyramid, bool skip, List out) {
  const int row = int(thread_in_grid() / kWarp);
  if (row >= pyramid.n_rows) return;
  const Region region = pyramid.region_of<&Region::first_row>(row);
  const int step = region.tile.step, stride = region.width + 1, y = row - region.first_row;
  if (y >= region.tile.rows) return;
  uint64_t first_skipped = 0;
  for (int first = 0; first < region.tile.columns; first += kWarp) {
    const int x = first + lane_index();
    Survivor survivor{0, 0, 0};
    if (x < region.tile.columns)
      survivor = window_at(model, pyramid, region.first_point + (y * stride + x) * step, stride);
    const bool evaluated = survivor.norm != 0;
    const bool rejected =
        evaluated && model.n_stages > 0 &&
        stage_sum(window_of(pyramid, survivor), model, model.stages[0]) < model.stages[0].threshold;
    uint64_t skipped = 0;
    if (skip) {
      skipped =
          skipped_positions(__ballot_sync(kAllLanes, rejected) & ~first_skipped) | first_skipped;
      first_skipped = skipped >> kWarp;
    }
    append(out, evaluated && !rejected && !(skipped >> lane_index() & 1), survivor);
  }
}

// The lanes take a tree each, and add the leaves in file order as a single thread would.
__device__ double stage_sum_by_warp(const Window& window, const Model& model, Stage stage) {
  double sum = 0;
  for (int first = 0; first < stage.n_trees; first += kWarp) {
    const int n_trees = lesser(kWarp, stage.n_trees - first);
    float leaf = 0;
    if (lane_index() < n_trees)
      leaf = tree_leaf(window, model, model.trees[stage.first_tree + first + lane_index()]);
    for (int lane = 0; lane < n_trees; ++lane) sum += __shfl_sync(kAllLanes, leaf, lane);
  }
  return sum;
}

__device__ UInt64* count_of(Hit* list) { return reinterpret_cast<UInt64*>(list); }

// The count goes on when the list is full.
__device__ void report(Span<Hit> list, Hit hit) {
  const UInt64 place = 1 + atomicAdd(count_of(list.data), UInt64(1));
  if (place < list.size) list.data[place] = hit;
}

// Stages `first` up to `end`. The last group reports its survivors as hits.
struct Group {
  int first, end;
  List in, out;
  Span<Hit> hits;
};

// A thread per survivor while they fill the device, and a warp each once they are few.
__global__ void __launch_bounds__(kThreads)
    later_stages(Model model, TileIntegrals pyramid, Group group) {
  const unsigned count = *group.in.count, n_warps = gridDim.x * (kThreads / kWarp);
  const bool by_warp = count <= n_warps && group.end > 0 &&
                       model.stages[group.end - 1].n_trees >= kLeastTreesToShare;
  const unsigned per_warp = by_warp ? 1 : kWarp;
  for (unsigned first = unsigned(thread_in_grid() / kWarp) * per_warp; first < count;
       first += n_warps * per_warp) {
    const unsigned own = first + lane_index() % per_warp;
    bool alive = own < count;
    const Survivor survivor = alive ? group.in.survivors[own] : Survivor{0, 0, 0};
    const Window window = window_of(pyramid, survivor);
    double sum = 0;
    for (int s = group.first; s < group.end && alive; ++s) {
      const Stage stage = model.stages[s];
      sum = by_warp ? stage_sum_by_warp(window, model, stage) : stage_sum(window, model, stage);
      alive = sum >= stage.threshold;
    }
    alive = alive && unsigned(lane_index()) < per_warp;
    if (!group.hits.data) {
      append(group.out, alive, survivor);
    } else if (alive) {
      const Region region = pyramid.region_of<&Region::first_point>(survivor.origin);
      const int at = survivor.origin - region.first_point;
      report(group.hits, {region.number, region.tile.x + at % survivor.stride,
                          region.tile.y + at / survivor.stride, sum});
    }
  }
}

Buffer<Hit> empty_list(const Stream& stream, size_t room) {
  const auto list = stream.allocate<Hit>(1 + room);
  stream.clear(list.data, sizeof(Hit));
  return list;
}

}  // namespace

struct Scanner::Plan {
  std::vector<Tile> tiles;
  std::vector<Image> images;  // only their sizes count
  size_t batch_points;
  std::vector<Layout> batches;
};

Scanner::Scanner(Stream stream, const Model& model, size_t n_trees, size_t n_nodes, size_t n_leaves,
                 size_t batch_points)
    : stream_(stream),
      stages_(stream.upload(model.stages, model.n_stages)),
      trees_(stream.upload(model.trees, n_trees)),
      nodes_(stream.upload(model.nodes, n_nodes)),
      leaves_(stream.upload(model.leaves, n_leaves)),
      model_{model.width,  model.height, model.n_stages, model.haar,  model.tilted,
             stages_.data, trees_.data,  nodes_.data,    leaves_.data},
      batch_points_(batch_points) {}

std::shared_ptr<const Scanner::Plan> Scanner::plan_for(const std::vector<Image>& images,
                                                       const Image* on_device,
                                                       const std::vector<Tile>& tiles,
                                                       size_t batch_points) {
  const auto same_tile = [](const Tile& a, const Tile& b) { return !memcmp(&a, &b, sizeof a); };
  const auto same_size = [](Image a, Image b) {
    return a.width == b.width && a.height == b.height;
  };
  const std::lock_guard lock(mutex_);
  const Plan* last = last_plan_.get();
  if (!last || last->batch_points != batch_points ||
      !std::equal(tiles.begin(), tiles.end(), last->tiles.begin(), last->tiles.end(), same_tile) ||
      !std::equal(images.begin(), images.end(), last->images.begin(), last->images.end(),
                  same_size)) {
    last_plan_.reset();
    last_plan_ = std::make_shared<Plan>(Plan{
        tiles, images, batch_points, lay_out(stream_, on_device, tiles, model_, batch_points)});
  }
  return last_plan_;
}

void Scanner::scan_batch(const Image* images, const Layout& layout, bool skip,
                         const Buffer<Hit>& hits) const {
  // The last stage is a group of its own, since it may hold every tree. It gives the scores, so a
  // model's only stage is run again.
  const int last = std::max(model_.n_stages - 1, 0);
  std::vector<int> starts;
  for (const int start : kGroupStarts)
    if (start < last) starts.push_back(start);
  starts.push_back(last);

  const Pyramid pyramid(stream_, images, layout, model_);
  const auto survivors = stream_.allocate<Survivor>(2 * layout.n_windows);
  const auto counts = stream_.allocate<int32_t>(starts.size());
  const auto list = [&](size_t group) {
    return List{survivors.data + group % 2 * layout.n_windows, counts.data + group};
  };
  stream_.clear(counts.data, counts.size * sizeof(int32_t));
  launch(stream_, first_stage, blocks_for(layout.n_rows, kThreads / kWarp), kThreads, model_,
         pyramid.integrals, skip, list(0));
  const unsigned blocks = lesser(blocks_for(layout.n_windows, 4 * kThreads), kMostStageBlocks);
  for (size_t g = 0; g < starts.size(); ++g) {
    const Group group = g + 1 < starts.size()
                            ? Group{starts[g], starts[g + 1], list(g), list(g + 1), {}}
                            : Group{last, model_.n_stages, list(g), {}, hits.span()};
    launch(stream_, later_stages, blocks, kThreads, model_, pyramid.integrals, group);
  }
}

Buffer<Hit> Scanner::find(const std::vector<Pixels>& images, const std::vector<Tile>& tiles,
                          bool skip, size_t max_hits) {
  const std::vector<Image> table = image_table(images, tiles, model_.width, model_.height);
  const auto on_device = stream_.upload(table);
  size_t n_windows = 0;
  for (const Tile& tile : tiles) n_windows += size_t(tile.columns) * tile.rows;
  const size_t room = std::min({max_hits, n_windows, size_t(INT32_MAX - 1)});
  for (size_t points = batch_points_;; points /= 2) {
    try {
      const Buffer<Hit> list = empty_list(stream_, room);
      const auto plan = plan_for(table, on_device.data, tiles, points);
      for (const Layout& batch : plan->batches) scan_batch(on_device.data, batch, skip, list);
      return list;
    } catch (const OutOfMemory&) {
      if (points <= 1) throw;
    }
  }
}

Scanning Scanner::start(std::vector<Pixels> images, const std::vector<Tile>& tiles, bool skip,
                        size_t max_hits) {
  const Buffer<Hit> list = find(images, tiles, skip, max_hits);
  const size_t room = list.size - 1, n_sent = std::min(room, kHitsSentAtOnce);
  const Download start = stream_.download(list.data, (1 + n_sent) * sizeof(Hit));
  return {stream_, std::move(images), list, start, n_sent, room};
}

std::optional<std::vector<Hit>> Scanning::wait() const {
  const Hit* sent = start.wait<Hit>();
  UInt64 count;
  memcpy(&count, sent, sizeof count);
  if (count > max_hits) return std::nullopt;
  std::vector<Hit> hits = count <= n_sent ? std::vector<Hit>(sent + 1, sent + 1 + count)
                                          : stream.fetch(Span<Hit>{list.data + 1, size_t(count)});
  std::sort(hits.begin(), hits.end(), [](const Hit& a, const Hit& b) {
    return std::tie(a.tile, a.y, a.x) < std::tie(b.tile, b.y, b.x);
  });
  return hits;
}

}  // namespace cascade::gpu
