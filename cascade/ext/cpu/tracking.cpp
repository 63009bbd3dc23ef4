// The tracker of core/track.h. Python keeps the tracks between frames, so a Tracker pickles.
#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "core/track.h"
#include "cpu/bindings.hpp"

namespace cascade {
namespace {

using Four = std::array<int32_t, 4>;

auto follow(Records<cascade_track> before, Records<Four> boxes, Array<const double> scores,
            Array<const int32_t> labels, const std::vector<Four>& ends, double frame_rate,
            double threshold, double patience, std::array<int32_t, 2> size, int32_t n_ids,
            bool started) {
  const auto n_tracks = int32_t(before.shape(0)), n_boxes = int32_t(boxes.shape(0));
  require(scores.size() == boxes.shape(0) && labels.size() == boxes.shape(0),
          "each box needs a score and a label");
  require(ends.size() <= CASCADE_MOST_LINES, "too many lines");
  std::vector<cascade_track> tracks(size_t(n_tracks) + size_t(n_boxes));
  if (n_tracks) std::memcpy(tracks.data(), before.data(), before.nbytes());
  std::vector<cascade_line> lines;
  for (const auto& [x1, y1, x2, y2] : ends) lines.push_back({x1, y1, x2, y2, 0, 0});
  cascade_tracker tracker = {frame_rate,
                             threshold,
                             patience,
                             size[0],
                             size[1],
                             lines.data(),
                             int32_t(lines.size()),
                             tracks.data(),
                             n_tracks + n_boxes,
                             n_tracks,
                             0,
                             n_ids,
                             started};
  for (int32_t i = 0; i < n_boxes; ++i) {
    const auto& [x, y, w, h] = records<Four>(boxes)[i];
    cascade_put_box(&tracker, n_tracks + i, x, y, w, h, scores(i), labels(i));
  }
  cascade_follow(&tracker, n_boxes);
  std::vector<int32_t> after(size_t(tracker.n_tracks) * kWords<cascade_track>);
  if (!after.empty()) std::memcpy(after.data(), tracks.data(), after.size() * sizeof(int32_t));
  return to_numpy(std::move(after), {size_t(tracker.n_tracks), kWords<cascade_track>});
}

}  // namespace

void bind_tracking(nb::module_& module) {
  module.attr("TRACK_WORDS") = kWords<cascade_track>;
  module.attr("TRACK_RANGE") = CASCADE_TRACK_RANGE;
  module.attr("MOST_LINES") = int(CASCADE_MOST_LINES);
  module.def("follow", follow);
}

}  // namespace cascade
