"""What the page can ask for and do, as JSON values. A picture is named by its place in the list."""

import threading
import zlib
from collections.abc import Collection, Iterable
from typing import Any, Self, get_args

import cv2
import numpy as np

from cascade.detection.detector import Detector
from cascade.errors import CascadeError
from cascade.labelling.coco import Json, file_name, region_from
from cascade.labelling.corrections import Corrections
from cascade.labelling.final_model import FinalModel
from cascade.labelling.labels import Conflict, Labels
from cascade.labelling.learner import FIRST_BOXES, Learner
from cascade.labelling.pictures import Pictures
from cascade.labelling.record import Record, Records, Region, Status

JPEG_QUALITY = 92
THUMBNAIL_SIDE = 640


def _as_json(regions: Iterable[Region]) -> list[Json]:
    return [region._asdict() for region in regions]


def _record_from(change: Json, n_classes: int) -> Record:
    """Raises KeyError, TypeError, ValueError or OverflowError on what is no record."""
    status, (width, height) = change["status"], map(int, change["size"])
    regions = [
        region_from(r["box"], r["label"], r["ignored"], r["score"]) for r in change["regions"]
    ]
    if status not in get_args(Status) or any(not 0 <= r.label < n_classes for r in regions):
        raise ValueError("there is no such status or class")
    if status == "done":  # what was not accepted is no label
        regions = [region for region in regions if region.score is None]
    record = Record(status, tuple(regions), (width, height), bool(change.get("confirmed")))
    return Record() if status == "new" else record


class Session:
    """Within `with`, the learner works in the background."""

    def __init__(
        self,
        pictures: Pictures,
        labels: Labels,
        given: Detector | None = None,
        shown_path: str = "",
    ) -> None:
        self.pictures, self.labels = pictures, labels
        self.paths = list(pictures.names)
        self.learner, self._given = Learner(pictures, labels, given), given
        self.final_model = FinalModel(labels.path)
        self._shown_path = shown_path or str(labels.path)
        self._indices = {path: index for index, path in enumerate(self.paths)}
        # A change names its picture by id, which still holds after a restart with other pictures.
        self._by_id = {file_name(path, labels.folder): path for path in self.paths}
        self._list_checksum = zlib.crc32(ascii(list(self._by_id)).encode())
        self._tally: tuple[Records | None, str, list[int]] = None, "", []
        self._changed, self._has_ended = threading.Event(), False
        self._thread = threading.Thread(target=self._learn, name="learner")
        if not labels.classes:
            labels.class_index("")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        self.learner.stopping.set()
        self._changed.set()
        self.final_model.stop()
        self._thread.join()

    def _learn(self) -> None:
        while not self._has_ended:
            if not self.learner.work():
                self._changed.wait()
                self._changed.clear()

    def overview(self) -> Json:
        records, learner, classes = self.labels.records, self.learner, self.labels.classes
        if self._tally[0] is not records:
            letters = "".join(records[p].status[0] if p in records else "n" for p in self.paths)
            finished = (record for record in records.values() if record.status == "done")
            labels = [region.label for record in finished for region in record.objects]
            self._tally = records, letters, np.bincount(np.array(labels, int)).tolist()
        (_, statuses, counts), trials = self._tally, learner.quality()
        return {
            "file": self._shown_path,
            "list": self._list_checksum,
            "statuses": statuses,  # a letter for each picture: the first of its status
            "classes": classes,
            "counts": counts + [0] * (len(classes) - len(counts)),
            "final": self.final_model.report,
            "disputed": sorted(self._indices[path] for path in learner.disputes()),
            "model": {
                "ready": learner.propose is not None,
                "given": learner.uses_given,
                "training": learner.is_training,
                "failed": not self._thread.is_alive(),
                "learned": sum(record.status == "done" for record in learner.learned.values()),
                "firstBoxes": FIRST_BOXES,
                "measured": len(trials),
                **Corrections(*map(sum, zip(*trials, strict=True)))._asdict(),
            },
        }

    def next(self, passed: Collection[int]) -> int | None:
        paths = {self.paths[index] for index in passed if 0 <= index < len(self.paths)}
        path = self.learner.order.next(paths | self.learner.unreadable)
        return None if path is None else self._indices[path]

    def picture(self, index: int) -> Json:
        path = self.paths[index]
        record, dispute = self.labels[path], self.learner.disputes().get(path)
        return {
            "index": index,
            "id": file_name(path, self.labels.folder),
            "name": self.pictures.names[path],
            "size": record.size,
            "status": record.status,
            "regions": _as_json(record.regions),
            "confirmed": record.confirmed,
            "revision": record.revision,
            "unlabelled": _as_json(dispute.unlabelled) if dispute else [],
            "unfound": dispute.unfound if dispute else [],
        }

    def jpeg(self, index: int, small: bool) -> bytes:
        """Encoded anew, so that the page shows the pixels that training reads, and only pixels."""
        pixels = self.pictures.read(self.paths[index])
        if small and (scale := THUMBNAIL_SIDE / max(pixels.shape)) < 1:
            size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
        encoded, content = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        if not encoded:
            raise CascadeError(f"{self.paths[index]} has a side too long to show. Scale it down.")
        return content.tobytes()

    def proposals(self, index: int) -> Json:
        path, propose, threshold = self.paths[index], self.learner.propose, self.learner.threshold
        if propose is None:
            return {"regions": None}
        regions = propose(path)
        return {
            "regions": _as_json(regions),
            "threshold": threshold,
            "confident": self.learner.is_confident(regions),
            "size": self.pictures.read(path).shape[1::-1],
        }

    def put(self, change: Any) -> list[str]:
        """Save the records of some pictures, all or none, and return their new revisions."""
        try:
            sent = {self._by_id[picture["id"]]: picture for picture in change["pictures"]}
            records = {p: _record_from(each, len(self.labels.classes)) for p, each in sent.items()}
            revisions = {path: picture["revision"] for path, picture in sent.items()}
            classes = list(change["classes"])
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise Conflict(f"That change does not fit these pictures: {error}.") from None
        for path, record in records.items():
            if record.regions or record.status == "done":
                self.pictures.keep(path)
        self.labels.put(records, revisions, classes)
        self._changed.set()
        return [record.revision for record in records.values()]

    def change_class(self, old: str | None, new: str | None, undo: str | None) -> str:
        """Returns the ticket that undoes it."""
        records, n_classes = self.labels.records, len(self.labels.classes)
        ticket = self.labels.undo(undo) if undo else self.labels.change_class(old, new)
        if self.labels.records is not records or len(self.labels.classes) < n_classes:
            # The class indices that the learner knows are outdated.
            self.learner.stopping.set()
            self.learner = Learner(self.pictures, self.labels, self._given)
            self._changed.set()
        return ticket
