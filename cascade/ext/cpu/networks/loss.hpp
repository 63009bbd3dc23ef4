// What both networks learn for a box: whether it shows an object, where its edges are, and its
// class.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/networks/candidates.h"
#include "core/weights.hpp"

namespace cascade {

constexpr float kShiftUnit = 0.25f;  // of a box's side, so that all outputs are of one magnitude
constexpr int kUnknownClass = -1, kIgnored = -2;

struct Edges {
  float left, top, right, bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return std::max(width(), 0.f) * std::max(height(), 0.f); }
  float x() const { return (left + right) / 2; }
  float y() const { return (top + bottom) / 2; }
  float size() const { return (width() + height() + 2 * std::max(width(), height())) / 4; }
  Edges within(const Edges& other) const {
    return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
            std::min(bottom, other.bottom)};
  }
  float overlap(const Edges& other) const {
    const float shared = within(other).area();
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
  static Edges around(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
};

// The object that a box lies closest to.
struct Target {
  Edges object{};
  float closeness = 0;  // an overlap
  int label = kUnknownClass;
  bool counts =
      true;  // false where the box may show something that is neither object nor background
};

// The fields are explained in training/networks/recipe.py.
struct LossRule {
  float least_closeness, after, low, high, focus, edge_weight, class_weight;
};

struct Judged {
  Edges moved;
  float confidence, error;
};

inline float exponential(float x) {
  return float(x < 0 ? exp_of_negative(x) : 1 / exp_of_negative(-std::min(x, 30.f)));
}

// Writes the gradients of the loss for the outputs of one box.
inline Judged judge(const LossRule& rule, const Edges& box, const Target& target, int n_classes,
                    const float* outputs, float* gradients) {
  const float width = box.width() * kShiftUnit, height = box.height() * kShiftUnit;
  const Edges moved{box.left + outputs[1] * width, box.top + outputs[2] * height,
                    box.right + outputs[3] * width, box.bottom + outputs[4] * height};
  const float confidence = 1 / (1 + exponential(-outputs[0]));
  const bool is_near = target.closeness >= rule.least_closeness;
  if (!target.counts) return {moved, 0, 0};

  // The confidence learns how well the box fits, before and after its move.
  const Edges& object = target.object;
  const float fit = target.closeness + rule.after * (moved.overlap(object) - target.closeness);
  const float wanted =
      is_near ? std::clamp((fit - rule.low) / (rule.high - rule.low), 0.f, 1.f) : 0;
  const float error = confidence - wanted;
  gradients[0] = error * (1 + rule.focus * (2 * std::fabs(error) - 1));
  if (is_near) {
    // Each edge's distance, in the object's sides. It is squared where it is small.
    const auto pull = [&](float distance, float side, float unit) {
      return rule.edge_weight * std::clamp(distance / (0.02f * side), -1.f, 1.f) * unit / side;
    };
    const float across = std::max(object.width(), width), down = std::max(object.height(), height);
    gradients[1] = pull(moved.left - object.left, across, width);
    gradients[2] = pull(moved.top - object.top, down, height);
    gradients[3] = pull(moved.right - object.right, across, width);
    gradients[4] = pull(moved.bottom - object.bottom, down, height);
  }
  if (wanted > 0 && n_classes && target.label >= 0) {
    const float* logits = outputs + CASCADE_BOX_OUTPUTS;
    float* shares = gradients + CASCADE_BOX_OUTPUTS;
    const float best = *std::max_element(logits, logits + n_classes);
    float total = 0;
    for (int i = 0; i < n_classes; ++i) total += shares[i] = exponential(logits[i] - best);
    for (int i = 0; i < n_classes; ++i)
      shares[i] = rule.class_weight * wanted * (shares[i] / total - float(i == target.label));
  }
  return {moved, confidence, std::fabs(error)};
}

}  // namespace cascade
