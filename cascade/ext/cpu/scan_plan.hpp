// A model prepared for the vector scan: corners as buffer offsets, leaves as small integers.
#pragma once

#include <cstdint>
#include <vector>

#include "core/model.hpp"

namespace cascade {

// A tile is scanned in strips, so that its integrals stay in L2 and have one layout per model.
constexpr int kStripColumns = 256;
constexpr int kBandRows = 32;
constexpr int kMostLanes = 32;
constexpr int kMostVectorNodes = 63;  // larger trees are walked, one window at a time

enum Plane { kSumPlane, kSquarePlane, kNormPlane, kTiltedPlane };

// In a band, a buffer row holds one row of each plane. At step 2 the even and the odd columns lie
// apart, so that neighbouring windows are neighbours in memory at either step. Packed windows have
// a vector of `pitch` lanes for each point.
struct Layout {
  int step, half, plane, stride, pitch;
  int column(int x) const { return step == 2 ? (x >> 1) + (x & 1) * half : x * pitch; }
  int offset(Plane which, int x, int y) const { return y * stride + which * plane + column(x); }
};

// Haar's two rectangles share an edge if their last two corners are the same.
enum class Shape : int16_t { kSharedEdge, kTwoRects, kThreeRects };

struct HaarTest {
  int32_t corners[12];  // four per rectangle
  float weights[3], threshold;
};

struct LbpTest {
  int32_t rows[4], columns[4];
  uint32_t subset[8];
};

struct PlannedNode {
  union {
    HaarTest haar;
    LbpTest lbp;
  };
  // The rounded leaf, where that child is one. A stump's `right` is part of its stage's start, and
  // its `left` is the difference.
  int32_t left, right;
  int8_t left_node, right_node;  // or 0
  Shape shape;
};

// A rounded sum below `may_pass` fails and one from `must_pass` passes. Between them, and
// throughout a stage that is not `rounded`, the window is evaluated exactly.
struct PlannedStage {
  bool rounded;
  int32_t start, may_pass, must_pass;
  int first_node = 0, n_nodes = 0;
  bool only_stumps = false;  // they may then be in another order than the model's
  bool passes_all() const { return must_pass <= 0; }  // such as a stage of totals
};

struct Addressing {
  Layout layout;
  std::vector<PlannedNode> nodes;
};

struct ScanPlan {
  explicit ScanPlan(const Model& model);

  Model model;
  bool narrow;  // integrals and sums have 16 bits
  int most_nodes = 1;
  Addressing bands[2];   // by step - 1
  Addressing packed[2];  // for vectors of 32 and of 64 bytes
  std::vector<PlannedStage> stages;
};

}  // namespace cascade
