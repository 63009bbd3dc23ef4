"""What `cascade count --draw` paints beside the boxes: lines, zones, trails and running totals."""

import math
from collections import deque

import cv2
import numpy as np

from cascade.detection.detections import Detections
from cascade.media.captions import paint_caption
from cascade.media.frames import Frame
from cascade.media.images import to_colour
from cascade.tracking.counts import Counts
from cascade.tracking.shapes import Points

LINE, ZONE, TRAIL, TOTALS = (0, 220, 255), (255, 200, 60), (255, 80, 255), (255, 255, 255)
TRAIL_SECONDS = 2


class Overlay:
    def __init__(self, lines: list[Points], zones: list[Points]) -> None:
        self._lines, self._zones = lines, zones
        self._trails: dict[int, deque[tuple[int, int]]] = {}

    def painted(self, frame: Frame, tracks: Detections, counts: Counts) -> tuple[Frame, Detections]:
        """The frame with the overlay, and the boxes that are still to be drawn on it."""
        image = frame.image
        pixels = to_colour(image.grey) if image.colour is None else image.colour
        stroke = max(1, round(math.sqrt(image.grey.size) / 300))
        if frame.number is None:
            tracks = Detections(tracks.boxes, tracks.scores, tracks.labels)  # ids say nothing here
        self._extend_trails(tracks, math.ceil(TRAIL_SECONDS * frame.fps))
        trails = [np.array(trail, np.int32) for trail in self._trails.values()]
        cv2.polylines(pixels, trails, False, TRAIL, stroke, cv2.LINE_AA)
        cv2.polylines(pixels, self._zones, True, ZONE, stroke, cv2.LINE_AA)
        cv2.polylines(pixels, self._lines, False, LINE, stroke, cv2.LINE_AA)

        rows = [(f"{name}: {n}", TOTALS) for name, n in sorted(counts.objects.items())]
        if len(rows) != 1:
            rows.insert(0, (f"in all: {counts.objects.total()}", TOTALS))
        for number, (points, line) in enumerate(zip(self._lines, counts.lines, strict=True), 1):
            middle, (dx, dy) = points.mean(axis=0), points[1] - points[0]
            tip = middle + np.array([-dy, dx]) * 14 * stroke / math.hypot(dx, dy)
            start, end = np.rint([middle, tip]).astype(int).tolist()
            cv2.arrowedLine(pixels, start, end, LINE, stroke, cv2.LINE_AA, tipLength=0.4)
            beside = np.rint((middle + points[0]) / 2).astype(int).tolist()
            paint_caption(pixels, str(number), beside, LINE, stroke)
            text = f"{line.forward.total()} forward, {line.backward.total()} backward"
            rows.append((f"line {number}: {text}", LINE))
        for number, (points, zone) in enumerate(zip(self._zones, counts.zones, strict=True), 1):
            paint_caption(pixels, str(number), points[0].tolist(), ZONE, stroke)
            rows.append((f"zone {number}: {zone.inside.total()} inside", ZONE))
        top = 0
        for text, colour in rows:
            top += paint_caption(pixels, text, [0, top], colour, stroke)
        return frame._replace(image=image._replace(colour=pixels)), tracks

    def _extend_trails(self, tracks: Detections, length: int) -> None:
        ids = tracks.ids or ()
        self._trails = {n: self._trails.get(n, deque(maxlen=length)) for n in ids}
        for trail, (x, y, w, h) in zip(self._trails.values(), tracks.boxes.tolist(), strict=False):
            trail.append((x + w // 2, y + h // 2))
