#include "cpu/networks/examples.hpp"

#include "core/networks/proposer.h"
#include "cpu/bindings.hpp"

namespace cascade {

// SplitMix64. Each example has its own, so that none depends on the threads. C++ leaves the order
// of a call's arguments open, so no expression here draws twice.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) { state_ = next(); }
  size_t below(size_t count) { return size_t(next() % count); }
  float uniform() { return float(next() >> 40) / float(1 << 24); }
  float between(float low, float high) { return low + (high - low) * uniform(); }
  float normal() {  // nearly: a sum of four
    const uint64_t bits = next();
    const auto sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return (float(sum) / 65535 - 2) * 1.732f;
  }
  float factor(float deviation) { return exponential(deviation * normal()); }
  template <class T>
  const T& among(const std::vector<T>& items) {
    return items[below(items.size())];
  }

 private:
  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  uint64_t state_;
};

namespace {

constexpr size_t kMistakesKept = 4096;
constexpr float kShake = 0.3f;  // of an object's jitter, for a candidate or a mistake
// An object that is cut off or covered is learned if more than the first share of it shows, and is
// background if less than the second does.
constexpr float kWhole = 0.65f, kGone = 0.2f;

Edges edges_of(Area a) { return {float(a.left), float(a.top), float(a.right), float(a.bottom)}; }

Area area_of(const Edges& edges, int side) {
  const auto whole = [&](float at) { return int(std::clamp(at + 0.5f, 0.f, float(side))); };
  return {whole(edges.left), whole(edges.top), whole(edges.right), whole(edges.bottom)};
}

// A turned object's box is taken to be that of the ellipse within its upright box.
Edges mapped(const Edges& box, float x, float y, float xx, float xy, float yx, float yy) {
  const auto length = [&](float a, float b) {
    return std::sqrt(a * a * box.width() * box.width() + b * b * box.height() * box.height());
  };
  return Edges::around(x, y, length(xx, xy), length(yx, yy));
}

Edges jittered(const Edges& box, const Recipe& recipe, float strength, Random& random) {
  const float x = box.x() + box.width() * strength * recipe.shift * random.normal();
  const float y = box.y() + box.height() * strength * recipe.shift * random.normal();
  const float zoom = random.factor(strength * recipe.zoom);
  const float stretch = random.factor(strength * recipe.stretch);
  return Edges::around(x, y, std::max(box.width() * zoom * stretch, 1.f),
                       std::max(box.height() * zoom / stretch, 1.f));
}

}  // namespace

Edges Examples::View::in_sheet(const Edges& box) const {
  return mapped(box, origin[0] + box.x() * across[0] + box.y() * down[0],
                origin[1] + box.x() * across[1] + box.y() * down[1], across[0], down[0], across[1],
                down[1]);
}

Edges Examples::View::in_patch(const Edges& box) const {
  const float scale = 1 / (across[0] * down[1] - across[1] * down[0]);
  const float xx = down[1] * scale, xy = -down[0] * scale;
  const float yx = -across[1] * scale, yy = across[0] * scale;
  const float x = box.x() - origin[0], y = box.y() - origin[1];
  return mapped(box, xx * x + xy * y, yx * x + yy * y, xx, xy, yx, yy);
}

Examples::Examples(std::vector<Sheet> sheets, std::vector<Spot> candidates, const Recipe& recipe,
                   Poses poses, int side, int channels, int cell, int batch)
    : sheets_(std::move(sheets)),
      candidates_(std::move(candidates)),
      recipe_(recipe),
      poses_(std::move(poses)),
      side_(side),
      channels_(channels),
      cell_(cell),
      drawn_(batch) {
  for (size_t sheet = 0; sheet < sheets_.size(); ++sheet)
    for (const auto& [edges, label] : sheets_[sheet].boxes) {
      require(label < int(poses_.keeping_class.size()) && edges.area() > 0, "a box is not valid");
      if (label != kIgnored) objects_.push_back({int32_t(sheet), edges});
    }
  for (const Spot& spot : candidates_)
    require(size_t(spot.sheet) < sheets_.size() && spot.edges.area() > 0, "a spot is not valid");
  require(!objects_.empty() && !poses_.allowed.empty(), "there is nothing to learn from");
}

// Small sizes are the likelier, since a picture has more places for them.
Spot Examples::anywhere(Random& random) const {
  const int32_t number = int32_t(random.below(sheets_.size()));
  const Sheet& sheet = sheets_[number];
  const Edges& shape = random.among(objects_).edges;
  const float scale = 1 / (random.between(1 / sheet.largest, 1 / sheet.least) * shape.size());
  const float x = random.uniform() * float(sheet.levels[0].width);
  const float y = random.uniform() * float(sheet.levels[0].height);
  return {number, Edges::around(x, y, shape.width() * scale, shape.height() * scale)};
}

Spot Examples::choose_spot(Random& random) const {
  float dice = random.uniform();
  const std::vector<Spot>* pool = (dice -= recipe_.objects) < 0      ? &objects_
                                  : (dice -= recipe_.candidates) < 0 ? &candidates_
                                  : dice < recipe_.mistakes          ? &mistakes_
                                                                     : nullptr;
  if (!pool || pool->empty()) return anywhere(random);
  Spot spot = random.among(*pool);
  // The proposer learns all sizes of an octave, and must meet a mistake again at its own.
  if (!cell_ || pool != &objects_) {
    spot.edges = jittered(spot.edges, recipe_, pool == &objects_ ? 1 : kShake, random);
  } else {
    const float zoom = exponential(random.between(-0.4f, 0.4f)) * spot.edges.size();
    spot.edges = Edges::around(spot.edges.x(), spot.edges.y(), zoom, zoom);
  }
  return spot;
}

Examples::View Examples::view_of(const Spot& spot, Random& random) const {
  const float width = spot.edges.width(), height = spot.edges.height();
  float steps[2] = {width * recipe_.context / float(side_),
                    height * recipe_.context / float(side_)};
  if (cell_) {
    const float stretch = random.factor(recipe_.stretch), step = spot.edges.size() / CASCADE_ANCHOR;
    steps[0] = step * stretch, steps[1] = step / stretch;
  }
  // A long box that is turned far no longer frames its object.
  const float squareness = std::sqrt(std::min(width, height) / std::max(width, height));
  const float tangent = recipe_.turn * squareness * random.normal() / 2;  // of half the angle
  const float cos = (1 - tangent * tangent) / (1 + tangent * tangent);
  const float sin = 2 * tangent / (1 + tangent * tangent);
  const float axes[2][2] = {{cos * steps[0], sin * steps[0]}, {-sin * steps[1], cos * steps[1]}};
  View view{spot.sheet, random.among(poses_.allowed), {}, {}, {}};
  for (int i = 0; i < 2; ++i) {
    view.across[i] = axes[view.pose >> 2 & 1][i] * (view.pose & 1 ? -1.f : 1.f);
    view.down[i] = axes[~view.pose >> 2 & 1][i] * (view.pose & 2 ? -1.f : 1.f);
  }
  place(view, spot, random);
  return view;
}

// The refiner's spot lies in the middle. The proposer's lies anywhere, but its patch mostly ends
// where the sheet does, since that is how it meets a picture's edge in detection.
void Examples::place(View& view, const Spot& spot, Random& random) const {
  const auto put_spot_at = [&](float x, float y) {
    view.origin[0] = spot.edges.x() - x * view.across[0] - y * view.down[0];
    view.origin[1] = spot.edges.y() - x * view.across[1] - y * view.down[1];
  };
  const float side = float(side_);
  if (!cell_) return put_spot_at(side / 2, side / 2);
  put_spot_at(0, 0);
  const Sheet::Level& level = sheets_[view.sheet].levels[0];
  const Edges sheet = view.in_patch({0, 0, float(level.width), float(level.height)});
  const auto along = [&](float low, float high) {
    const float at = random.between(CASCADE_ANCHOR * 0.4f, side - CASCADE_ANCHOR * 0.4f);
    const float first = -low, second = side - high - random.between(0, float(cell_));
    if (first < second && random.uniform() < 0.5f) return random.uniform() < 0.5f ? first : second;
    return std::clamp(at, std::min(first, second), std::max(first, second));
  };
  const float x = along(sheet.left, sheet.right);
  put_spot_at(x, along(sheet.top, sheet.bottom));
}

// Now and then the spot is cut out with a little of its surroundings, and shown on another scene.
// Spots without an object are too, so that the seam tells nothing.
Area Examples::part_to_show(const Drawn& drawn, const Spot& spot, Random& random) const {
  const Edges patch{0, 0, float(side_), float(side_)};
  const Sheet& sheet = sheets_[spot.sheet];
  Edges shown = patch;
  if (random.uniform() < recipe_.paste) {
    Edges kept = spot.edges;
    float closest = 0.2f;
    for (const Labelled& box : sheet.boxes)
      if (box.edges.overlap(spot.edges) > closest)
        closest = box.edges.overlap(spot.edges), kept = box.edges;
    shown = drawn.front.in_patch(kept);
    const float width = shown.width(), height = shown.height();
    shown.left -= random.between(0, 0.25f) * width;
    shown.top -= random.between(0, 0.25f) * height;
    shown.right += random.between(0, 0.25f) * width;
    shown.bottom += random.between(0, 0.25f) * height;
  } else if (cell_) {  // a sheet that leaves much of the patch empty shares it with another
    const Sheet::Level& level = sheet.levels[0];
    const Edges extent = drawn.front.in_patch({0, 0, float(level.width), float(level.height)});
    if (extent.within(patch).area() < 0.7f * patch.area()) shown = extent;
  }
  return area_of(shown, side_);
}

void Examples::paint(const View& view, const std::vector<Area>& areas, Random& random,
                     uint8_t* patch) const {
  const Sheet& sheet = sheets_[view.sheet];
  // The level on which the taps lie about a pixel apart.
  float area = std::fabs(view.across[0] * view.down[1] - view.across[1] * view.down[0]), scale = 1;
  size_t level = 0;
  for (; area > 9 && level + 1 < sheet.levels.size(); ++level) area /= 4, scale /= 2;
  const auto& [pixels, width, height] = sheet.levels[level];
  Warp warp{pixels, width, height, channels_, cell_ ? CASCADE_MOST_ACTIVE : 255, {}, {}, {}, {}};
  for (int i = 0; i < 2; ++i) {
    warp.origin[i] = view.origin[i] * scale;
    warp.across[i] = view.across[i] * scale, warp.down[i] = view.down[i] * scale;
  }
  const float light = random.factor(recipe_.light), saturation = random.factor(recipe_.saturation);
  const float haze = recipe_.haze * random.normal(), range = cell_ ? 0.5f : 1;
  for (int i = 0; i < channels_; ++i) {
    const float gain = range * light * random.factor(recipe_.tint) * (1 - haze);
    for (int k = 0; k < channels_; ++k)
      warp.colours[i][k] = gain * ((1 - saturation) / float(channels_) + (i == k ? saturation : 0));
    warp.colours[i][3] = range * haze * 128;
  }
  for (const Area& part : areas) kernels().networks->warp(warp, part, side_, patch);
}

// The box that an output starts from: the refiner's, or the anchor of one of the proposer's cells.
Edges Examples::box_of(int target) const {
  const float side = float(side_), cell = float(cell_);
  if (!cell_)
    return Edges::around(side / 2, side / 2, side / recipe_.context, side / recipe_.context);
  const int columns = side_ / cell_;
  return Edges::around((float(target % columns) + 0.5f) * cell,
                       (float(target / columns) + 0.5f) * cell, CASCADE_ANCHOR, CASCADE_ANCHOR);
}

// Cells go by an object's centre and size, whatever its shape.
void Examples::aim_cells(Drawn& drawn, const Labelled& seen, float visible) const {
  const Edges& object = seen.edges;
  const Edges square = Edges::around(object.x(), object.y(), object.size(), object.size());
  for (size_t cell = 0; cell < drawn.targets.size(); ++cell) {
    Target& target = drawn.targets[cell];
    const Edges anchor = box_of(int(cell));
    const float closeness = anchor.overlap(square);
    if (seen.label == kIgnored || visible < kWhole) {
      const bool is_covered =
          seen.label == kIgnored && anchor.within(object).area() > anchor.area() / 2;
      if ((is_covered || closeness >= recipe_.loss.least_closeness) &&
          target.closeness < recipe_.loss.least_closeness)
        target.counts = false;
    } else if (closeness > target.closeness) {
      target = {object, closeness, seen.label,
                target.counts || closeness >= recipe_.loss.least_closeness};
    }
  }
}

void Examples::aim(Drawn& drawn, const View& view, bool is_front) const {
  const Edges patch{0, 0, float(side_), float(side_)}, shown = edges_of(drawn.shown),
                                                       box = box_of(0);
  bool may_be_ignored = false;
  for (auto [edges, label] : sheets_[view.sheet].boxes) {
    edges = view.in_patch(edges);
    const Edges seen = edges.within(is_front ? shown : patch);
    const float visible = (seen.area() - (is_front ? 0 : seen.within(shown).area())) / edges.area();
    if (visible <= 0 || (cell_ && visible < kGone && label != kIgnored)) continue;
    if (label >= 0 && !(poses_.keeping_class[label] >> view.pose & 1)) label = kUnknownClass;
    if (cell_)
      aim_cells(drawn, {seen, label}, visible);
    else if (label == kIgnored)
      may_be_ignored |= box.within(edges).area() >= std::min(box.area() / 2, edges.area());
    else if (box.overlap(edges) > drawn.targets[0].closeness)
      drawn.targets[0] = {edges, box.overlap(edges), label, true};
  }
  if (may_be_ignored && drawn.targets[0].closeness < recipe_.loss.least_closeness)
    drawn.targets[0].counts = false;
}

void Examples::draw(int example, uint64_t seed, uint8_t* patch) {
  Random random(seed * drawn_.size() + example);
  Drawn& drawn = drawn_[example];
  const Spot spot = choose_spot(random);
  drawn.front = drawn.back = view_of(spot, random);
  drawn.shown = part_to_show(drawn, spot, random);
  drawn.chance = random.uniform();
  drawn.targets.assign(cell_ ? side_ / cell_ * (side_ / cell_) : 1, Target());
  paint(drawn.front, {drawn.shown}, random, patch);
  aim(drawn, drawn.front, true);
  const auto [left, top, right, bottom] = drawn.shown;
  if (right - left < side_ || bottom - top < side_) {
    const Spot behind = cell_ ? choose_spot(random) : anywhere(random);
    drawn.back = view_of(behind, random);
    paint(drawn.back,
          {{0, 0, side_, top},
           {0, top, left, bottom},
           {right, top, side_, bottom},
           {0, bottom, side_, side_}},
          random, patch);
    if (cell_) aim(drawn, drawn.back, false);
  }
  if (!cell_) kernels().networks->normalise(patch, side_ * side_ * channels_);
}

void Examples::judge(int example, const float* outputs, int n_outputs, float* gradients) {
  Drawn& drawn = drawn_[example];
  const int n_classes = cell_ ? 0 : int(poses_.keeping_class.size());
  float worst = drawn.chance;
  drawn.is_mistaken = false;
  for (size_t i = 0; i < drawn.targets.size(); ++i, outputs += n_outputs, gradients += n_outputs) {
    const Edges box = box_of(int(i));
    const Judged judged =
        cascade::judge(recipe_.loss, box, drawn.targets[i], n_classes, outputs, gradients);
    if (judged.error <= worst) continue;
    const bool is_front = box.within(edges_of(drawn.shown)).area() > box.area() / 2;
    const View& view = is_front || !cell_ ? drawn.front : drawn.back;
    const Sheet::Level& level = sheets_[view.sheet].levels[0];
    const Edges spot = view.in_sheet(box);
    if (spot.within({0, 0, float(level.width), float(level.height)}).area() < spot.area() / 3)
      continue;
    worst = judged.error, drawn.is_mistaken = true, drawn.mistake = {view.sheet, spot};
  }
}

void Examples::finish_batch() {
  for (const Drawn& drawn : drawn_) {
    if (!drawn.is_mistaken) continue;
    if (mistakes_.size() < kMistakesKept) mistakes_.emplace_back();
    mistakes_[n_mistakes_++ % kMistakesKept] = drawn.mistake;
  }
}

}  // namespace cascade
