// cv2.groupRectangles, with a tree search in place of its two comparisons of all pairs.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "cpu/bindings.hpp"
#include "cpu/box_tree.hpp"
#include "cpu/parallel.hpp"

namespace cascade {
namespace {

using Edges = Box<int32_t>;
using Rects = nb::ndarray<const int32_t, nb::shape<-1, 4>, nb::c_contig, nb::device::cpu>;
using Scores = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Keeps every edge, and the sum or difference of any two, within 32 bits.
constexpr int32_t kLargestValue = 1 << 28;

struct Group {
  Edges mean;
  int32_t count;
  double best_score;
};

int32_t width(const Edges& box) { return box.x2 - box.x1; }
int32_t height(const Edges& box) { return box.y2 - box.y1; }

BoxTree<int32_t> plant_tree(const std::vector<Edges>& boxes, SignalWatch& signals) {
  std::vector<uint32_t> ids(boxes.size());
  std::iota(ids.begin(), ids.end(), 0u);
  return {boxes, std::move(ids), signals};
}

// Whether a box with each edge between those of `least` and `most` can be similar to `box`.
bool may_be_similar(const Edges& box, const Edges& least, const Edges& most, double eps) {
  const int32_t sides =
      lesser(width(box), most.x2 - least.x1) + lesser(height(box), most.y2 - least.y1);
  const auto gap = [](int32_t edge, int32_t low, int32_t high) {
    return greater(greater(low - edge, edge - high), 0);
  };
  const int32_t across = greater(gap(box.x1, least.x1, most.x1), gap(box.x2, least.x2, most.x2));
  const int32_t down = greater(gap(box.y1, least.y1, most.y1), gap(box.y2, least.y2, most.y2));
  return greater(across, down) <= eps * sides * 0.5;
}

Group average(const std::vector<uint32_t>& members, const std::vector<Edges>& boxes,
              const double* scores) {
  int64_t x = 0, y = 0, widths = 0, heights = 0;
  double best_score = scores[members[0]];
  for (const uint32_t member : members) {
    x += boxes[member].x1;
    y += boxes[member].y1;
    widths += width(boxes[member]);
    heights += height(boxes[member]);
    best_score = greater(best_score, scores[member]);
  }
  // cv2 multiplies by a float32 reciprocal, which does not always round as the true mean does.
  const float share = 1.0f / static_cast<float>(members.size());
  const auto mean = [=](int64_t sum) {
    return static_cast<int32_t>(std::lrint(static_cast<float>(sum) * share));
  };
  return {{mean(x), mean(y), mean(x) + mean(widths), mean(y) + mean(heights)},
          static_cast<int32_t>(members.size()),
          best_score};
}

// The connected sets of similar boxes that are large enough, in the order of their first members.
std::vector<Group> find_groups(const std::vector<Edges>& boxes, const double* scores,
                               int64_t min_neighbors, double eps, SignalWatch& signals) {
  BoxTree<int32_t> tree = plant_tree(boxes, signals);
  std::vector<bool> grouped(boxes.size());
  std::vector<uint32_t> members;
  const auto join = [&](uint32_t index) {
    if (!grouped[index]) members.push_back(index);
    grouped[index] = true;
  };
  std::vector<Group> groups;
  size_t n_searches = 0;
  for (uint32_t first = 0; first < boxes.size(); ++first) {
    members.clear();
    join(first);
    for (size_t next = 0; next < members.size(); ++next) {
      const Edges box = boxes[members[next]];
      const auto nearby = [&](uint32_t at) {
        return may_be_similar(box, tree.nodes()[at].least, tree.nodes()[at].most, eps);
      };
      const auto similar = [=](const Edges& other, uint32_t) {
        return may_be_similar(box, other, other, eps);
      };
      tree.take(nearby, similar, join);
      if (++n_searches % 256 == 0) signals.poll();
    }
    if (static_cast<int64_t>(members.size()) > min_neighbors)
      groups.push_back(average(members, boxes, scores));
  }
  return groups;
}

// Marks the groups that lie within a stronger one.
std::vector<bool> find_nested(const std::vector<Group>& groups, double eps, SignalWatch& signals) {
  std::vector<Edges> boxes;
  for (const Group& group : groups) boxes.push_back(group.mean);
  BoxTree<int32_t> tree = plant_tree(boxes, signals);
  std::vector<bool> nested(groups.size());
  for (uint32_t outer = 0; outer < groups.size(); ++outer) {
    const Edges box = boxes[outer];
    const double dx = std::nearbyint(width(box) * eps), dy = std::nearbyint(height(box) * eps);
    const auto may_hold = [&](const Edges& least, const Edges& most) {
      return most.x1 >= box.x1 - dx && most.y1 >= box.y1 - dy && least.x2 <= box.x2 + dx &&
             least.y2 <= box.y2 + dy;
    };
    const auto weaker = [&](uint32_t inner) {
      const int32_t count = groups[inner].count;
      return inner != outer && (groups[outer].count > greater(3, count) || count < 3);
    };
    tree.take([&](uint32_t at) { return may_hold(tree.nodes()[at].least, tree.nodes()[at].most); },
              [&](const Edges& other, uint32_t id) { return may_hold(other, other) && weaker(id); },
              [&](uint32_t inner) { nested[inner] = true; });
    if (outer % 256 == 255) signals.poll();
  }
  return nested;
}

std::vector<Edges> edges_of(const Rects& rects) {
  std::vector<Edges> boxes(rects.shape(0));
  for (size_t i = 0; i < boxes.size(); ++i) {
    const int32_t* rect = rects.data() + 4 * i;
    if (std::any_of(rect, rect + 4,
                    [](int32_t v) { return v < -kLargestValue || v > kLargestValue; }))
      throw std::invalid_argument("a rectangle has a value beyond 2^28");
    boxes[i] = {rect[0], rect[1], rect[0] + rect[2], rect[1] + rect[3]};
  }
  return boxes;
}

// Those of the groups that have over `min_neighbors` members and lie within no stronger one.
nb::tuple strongest(const std::vector<Group>& all, int64_t min_neighbors, double eps) {
  std::vector<int32_t> means, counts;
  std::vector<double> best_scores;
  {
    nb::gil_scoped_release no_gil;
    SignalWatch signals;
    std::vector<Group> groups;
    for (const Group& group : all)
      if (group.count > min_neighbors) groups.push_back(group);
    const std::vector<bool> nested = find_nested(groups, eps, signals);
    for (size_t i = 0; i < groups.size(); ++i) {
      if (nested[i]) continue;
      const Edges& box = groups[i].mean;
      means.insert(means.end(), {box.x1, box.y1, width(box), height(box)});
      counts.push_back(groups[i].count);
      best_scores.push_back(groups[i].best_score);
    }
  }
  const size_t count = counts.size();
  return nb::make_tuple(to_numpy(std::move(means), {count, 4}),
                        to_numpy(std::move(counts), {count}),
                        to_numpy(std::move(best_scores), {count}));
}

// A result for each of the `min_neighbors`, which ascend.
nb::list group(Rects rects, Scores scores, std::vector<int64_t> min_neighbors, double eps) {
  if (scores.shape(0) != rects.shape(0) || rects.shape(0) > INT32_MAX)
    throw std::invalid_argument("grouping needs one score for each of at most 2^31 - 1 rectangles");
  std::vector<Group> groups;
  {
    nb::gil_scoped_release no_gil;
    SignalWatch signals;
    groups = find_groups(edges_of(rects), scores.data(), min_neighbors.at(0), eps, signals);
  }
  nb::list results;
  for (const int64_t least : min_neighbors) results.append(strongest(groups, least, eps));
  return results;
}

}  // namespace

void bind_grouping(nb::module_& module) {
  module.def("group", &group, nb::arg("rects").noconvert(), nb::arg("scores").noconvert(),
             nb::arg("min_neighbors"), nb::arg("eps"));
}

}  // namespace cascade
