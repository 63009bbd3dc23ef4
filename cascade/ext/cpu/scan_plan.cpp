#include "cpu/scan_plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/window.hpp"

namespace cascade {
namespace {

constexpr size_t kMostListedSums = 1024;

int round_up(int n, int unit) { return (n + unit - 1) / unit * unit; }

Layout layout_for(const Model& model, bool narrow, int step) {
  const int half = round_up(kStripColumns + model.width / step + 1, kMostLanes) + kMostLanes;
  const int planes = !model.haar ? 1 : model.tilted ? 4 : 3;
  // An odd number of cache lines spreads the rows over all cache sets.
  const int line = narrow ? 32 : 16;
  return {step, half, half * step, (half * step * planes / line | 1) * line, 1};
}

Layout packed_layout(const Model& model, int lanes) {
  const int stride = (model.width + 1) * lanes;
  return {1, 0, (model.height + 1) * stride, stride, lanes};
}

LbpTest plan_lbp(const Node& node, const Layout& layout) {
  LbpTest test;
  const Rect cell = node.feature.rects[0];
  for (int i = 0; i < 4; ++i) {
    test.rows[i] = (cell.y + i * cell.height) * layout.stride;
    test.columns[i] = layout.column(cell.x + i * cell.width);
  }
  std::copy_n(node.subset, 8, test.subset);
  return test;
}

HaarTest plan_haar(const Node& node, const Layout& layout, Shape& shape) {
  HaarTest test;
  const Feature& feature = node.feature;
  for (int i = 0; i < 12; ++i) {
    const Point p = rect_corner(feature.rects[i / 4], feature.tilted, i % 4);
    test.corners[i] = layout.offset(feature.tilted ? kTiltedPlane : kSumPlane, p.x, p.y);
  }
  std::copy_n(feature.weights, 3, test.weights);
  test.threshold = node.threshold;
  shape = feature.weights[2] == 0 ? Shape::kTwoRects : Shape::kThreeRects;
  // Swapping corners 0 and 3, or 1 and 2, keeps a sum, and brings each edge to the end in turn.
  int32_t *a = test.corners, *b = test.corners + 4;
  for (int turn = 0; turn < 4 && shape == Shape::kTwoRects; ++turn) {
    for (int32_t* rect : {a, b}) std::swap(rect[turn % 2], rect[3 - turn % 2]);
    if (a[2] == b[2] && a[3] == b[3]) shape = Shape::kSharedEdge;
  }
  return test;
}

struct Outcome {
  double exact;
  int32_t rounded;
};
using Outcomes = std::vector<Outcome>;

// Thresholds sit 1e-5 below a sum that occurs. In a short stage that sum is frequent, and listing
// every sum spares it the exact evaluation.
void tighten(const std::vector<Outcomes>& trees, float threshold, PlannedStage& plan) {
  Outcomes sums{{0, 0}};
  for (const Outcomes& leaves : trees) {
    if (sums.size() * leaves.size() > kMostListedSums) return;
    Outcomes longer;
    for (Outcome sum : sums)
      for (Outcome leaf : leaves)
        longer.push_back({sum.exact + leaf.exact, sum.rounded + leaf.rounded});
    sums.swap(longer);
  }
  std::swap(plan.may_pass, plan.must_pass);
  for (Outcome sum : sums) {
    if (sum.exact < threshold)
      plan.must_pass = std::max(plan.must_pass, sum.rounded + 1);
    else
      plan.may_pass = std::min(plan.may_pass, sum.rounded);
  }
}

// Rounds each tree's leaves, counted from its least, so that every sum lies within 0..limit.
PlannedStage round_stage(const Model& model, Stage stage, int32_t limit,
                         std::vector<Outcomes>& trees) {
  double range = 0, least_sum = 0, size = std::fabs(stage.threshold);
  std::vector<double> least;
  for (int t = 0; t < stage.n_trees; ++t) {
    const Tree tree = model.trees[stage.first_tree + t];
    if (tree.n_nodes > kMostVectorNodes || stage.n_trees > limit / 4) return {false, 0, 0, 1};
    const float* leaves = model.leaves + tree.first_leaf;
    const auto [low, high] = std::minmax_element(leaves, leaves + tree.n_nodes + 1);
    least.push_back(*low);
    least_sum += *low;
    range += double(*high) - *low;
    size += std::fabs(double(*low)) + std::fabs(double(*high));
  }
  const double scale = range > 0 ? (limit - stage.n_trees) / range : 0;
  const double double_error = 1 + size * scale * (stage.n_trees + 4) * 1e-15;
  double below = -double_error, above = double_error;
  for (int t = 0; t < stage.n_trees; ++t) {
    const Tree tree = model.trees[stage.first_tree + t];
    Outcomes& leaves = trees.emplace_back();
    double most_below = 0, most_above = 0;
    for (int leaf = 0; leaf <= tree.n_nodes; ++leaf) {
      const double exact = model.leaves[tree.first_leaf + leaf],
                   scaled = (exact - least[t]) * scale;
      leaves.push_back({exact, int32_t(std::lround(scaled))});
      most_below = std::min(most_below, leaves.back().rounded - scaled);
      most_above = std::max(most_above, leaves.back().rounded - scaled);
    }
    below += most_below;
    above += most_above;
  }
  const double threshold = (stage.threshold - least_sum) * scale;
  auto clamped = [&](double sum) { return int32_t(std::clamp(sum, 0.0, limit + 1.0)); };
  PlannedStage plan{true, 0, clamped(std::floor(threshold + below)),
                    clamped(std::ceil(threshold + above))};
  tighten(trees, stage.threshold, plan);
  return plan;
}

// Adds a stage's nodes. `trees` holds its leaves, or nothing if it is not rounded.
void plan_nodes(const Model& model, Stage stage, const std::vector<Outcomes>& trees,
                bool only_stumps, Addressing& addressing) {
  std::vector<PlannedNode>& nodes = addressing.nodes;
  const size_t first = nodes.size();
  for (size_t t = 0; t < trees.size(); ++t) {
    const Tree tree = model.trees[stage.first_tree + t];
    for (int n = 0; n < tree.n_nodes; ++n) {
      const Node& node = model.nodes[tree.first_node + n];
      PlannedNode& planned = nodes.emplace_back();
      if (model.haar)
        planned.haar = plan_haar(node, addressing.layout, planned.shape);
      else
        planned.lbp = plan_lbp(node, addressing.layout);
      planned.right = trees[t][std::max(-node.right, 0)].rounded;
      planned.left = trees[t][std::max(-node.left, 0)].rounded;
      if (tree.n_nodes == 1) planned.left -= planned.right;
      planned.left_node = int8_t(std::max(node.left, 0));
      planned.right_node = int8_t(std::max(node.right, 0));
    }
  }
  // Rounded leaves add up in any order, and in this one the processor foresees each shape.
  if (only_stumps)
    std::stable_sort(nodes.begin() + first, nodes.end(),
                     [](const PlannedNode& a, const PlannedNode& b) { return a.shape < b.shape; });
}

bool has_narrow_cells(const Model& model) {
  int n_nodes = 0;
  for (int s = 0; s < model.n_stages; ++s)
    for (int t = 0; t < model.stages[s].n_trees; ++t)
      n_nodes += model.trees[model.stages[s].first_tree + t].n_nodes;
  return !model.haar && std::all_of(model.nodes, model.nodes + n_nodes, [](const Node& node) {
    return node.feature.rects[0].width * node.feature.rects[0].height <= kNarrowCellArea;
  });
}

}  // namespace

ScanPlan::ScanPlan(const Model& flat) : model(flat), narrow(has_narrow_cells(flat)) {
  for (int step : {1, 2}) bands[step - 1].layout = layout_for(model, narrow, step);
  for (int wide : {0, 1}) packed[wide].layout = packed_layout(model, (narrow ? 16 : 8) << wide);
  for (int s = 0; s < model.n_stages; ++s) {
    std::vector<Outcomes> trees;
    PlannedStage& stage =
        stages.emplace_back(round_stage(model, model.stages[s], narrow ? 32766 : 1 << 30, trees));
    stage.first_node = int(bands[0].nodes.size());
    for (size_t t = 0; t < trees.size(); ++t) {
      const Tree tree = model.trees[model.stages[s].first_tree + t];
      most_nodes = std::max(most_nodes, tree.n_nodes);
      stage.n_nodes += tree.n_nodes;
      if (tree.n_nodes == 1) stage.start += trees[t][-model.nodes[tree.first_node].right].rounded;
    }
    stage.only_stumps = stage.rounded && stage.n_nodes == model.stages[s].n_trees;
    for (Addressing* each : {&bands[0], &bands[1], &packed[0], &packed[1]})
      plan_nodes(model, model.stages[s], trees, stage.only_stumps, *each);
  }
}

}  // namespace cascade
