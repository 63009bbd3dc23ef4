"""Runs supervision's ByteTrack for tracking.py, in a process that has its own OpenCV.

It reads the frame rate, the threshold and each frame's rows of x, y, w, h and score as JSON, and
prints the boxes by id for each way of setting it up.
"""

import json
import sys
import warnings

import numpy as np
import supervision

warnings.simplefilter("ignore")
frame_rate, threshold, frames = json.load(sys.stdin)
# It starts a track at 0.1 above its activation threshold.
SETUPS = {
    "its defaults, strong boxes": (threshold, {}),
    "its defaults, all boxes": (0, {}),
    "the model's threshold": (0, {"track_activation_threshold": threshold - 0.1}),
    "that, and our patience": (
        0,
        {"track_activation_threshold": threshold - 0.1, "lost_track_buffer": 60},
    ),
}
results = {}
for name, (least, settings) in SETUPS.items():
    tracker = supervision.ByteTrack(frame_rate=frame_rate, **settings)
    tracks = results[f"ByteTrack {supervision.__version__}, {name}"] = []
    for frame in frames:
        rows = np.array([row for row in frame if row[4] >= least]).reshape(-1, 5)
        corners = np.c_[rows[:, :2], rows[:, :2] + rows[:, 2:4]]
        found = tracker.update_with_detections(supervision.Detections(corners, None, rows[:, 4]))
        boxes = np.c_[found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]]
        tracks.append(dict(zip(found.tracker_id.tolist(), boxes.tolist(), strict=True)))
json.dump(results, sys.stdout)
