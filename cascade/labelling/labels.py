"""The labels of one file. A change is on the disk before anybody can see it."""

import secrets
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from cascade.data.classes import class_key
from cascade.errors import CascadeError
from cascade.files import check_writable, remove_leftovers, write_atomically
from cascade.labelling.coco import Encoder, Project, absolute, read_own
from cascade.labelling.record import Record, Records

DEFAULT_CLASS = "object"
MAX_CLASS_NAME = 100
State = tuple[list[str], Records]  # the classes, and the records that count them by index


class Conflict(CascadeError):
    """The change was made to something that has changed since."""


def hidden_beside(path: Path, ending: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name.lstrip('.')[:58]}.{ending}")


class Labels:
    """Threads may share it: `records` and `classes` are replaced, and never changed in place.

    No other process can open the file while this object lives.
    """

    def __init__(self, path: Path) -> None:
        check_writable(path)
        self._claim = FileLock(hidden_beside(path, "lock"), thread_local=False, is_singleton=True)
        try:
            self._claim.acquire(timeout=0)
        except Timeout:
            raise CascadeError(
                f"{path} is open in another `cascade label`. Use its page, or stop it first."
            ) from None
        except OSError as error:
            raise CascadeError(f"cannot lock {path}: {error}. Give -o another place.") from None
        # A relative `path` follows the working folder if that is moved. `folder` stays as it was.
        self.path, self.folder = path, absolute(path.parent)
        self.after_save: Callable[[Records], None] = lambda _: None
        self._lock, self._stamp = threading.RLock(), self._file_stamp()
        self._class_changes: dict[str, tuple[State, State]] = {}  # before and after
        project = read_own(path) if self._stamp and path.stat().st_size else Project([], {}, [])
        if project is None:
            raise CascadeError(
                f"{path} was not written by `cascade label`, which changes no file but its "
                f"own. To start from it, run: cascade label {path} -o OTHER.json"
            )
        self.classes, self.records, self.sources, self.moved = project
        self._encode = Encoder(self.folder)
        self._encode(project)  # so that the first save is quick too
        remove_leftovers(path)

    def __getitem__(self, picture: str) -> Record:
        return self.records.get(picture, Record())

    def put(self, changes: Records, revisions: Mapping[str, str], classes: list[str]) -> None:
        """Replace these records. `revisions` and `classes` are what the changes were made to."""
        with self._lock:
            # The same record again is a request whose answer was lost.
            if any(self[p].revision != revisions[p] and self[p] != r for p, r in changes.items()):
                raise Conflict("The picture was changed in another tab, and is shown as it is now.")
            if self.classes[: len(classes)] != classes:
                raise Conflict("The classes were changed in another tab.")
            self.update(changes)

    def update(self, changes: Records) -> None:
        with self._lock:
            merged = self.records | changes
            self._save(self.classes, {key: r for key, r in merged.items() if r.status != "new"})

    def class_index(self, name: str) -> int:
        """A new class is added, and is saved with the next change. No name means the only class."""
        with self._lock:
            if len(self.classes) == 1 and not name.strip():
                return 0
            name = name.strip() or DEFAULT_CLASS
            if class_key(name) not in map(class_key, self.classes):
                self.classes = [*self.classes, name]
            return list(map(class_key, self.classes)).index(class_key(name))

    def change_class(self, old: str | None, new: str | None) -> str:
        """Add a class, rename one, merge it into another, or remove it with its boxes.

        Returns the ticket with which `undo` takes that back.
        """
        if new is not None and not 0 < len(new := new.strip()) <= MAX_CLASS_NAME:
            raise CascadeError(f"A class needs a name of 1 to {MAX_CLASS_NAME} characters.")
        with self._lock:
            if old is not None and old not in self.classes:
                raise Conflict("That class was changed in another tab.")
            others = [name for name in self.classes if name != old]
            twin = next((name for name in others if class_key(name) == class_key(new or "")), None)
            if new and not twin:
                renamed = [new if name == old else name for name in self.classes]
                return self._with_undo([*renamed, new] if old is None else renamed, self.records)
            if old is None:
                raise CascadeError(f"There is a class {new} already.")
            if not others:
                raise CascadeError("The only class cannot be removed. Rename it instead.")
            names = [twin if name == old else name for name in self.classes]
            labels = [None if name is None else others.index(name) for name in names]
            records = {path: record.relabelled(labels) for path, record in self.records.items()}
            return self._with_undo(others, records)

    def undo(self, ticket: str) -> str:
        """Take back a change to the classes. Undoing the ticket that this returns redoes it."""
        with self._lock:
            before, after = self._class_changes.pop(ticket, (None, None))
            if before is None or after != (self.classes, self.records):
                raise Conflict("That cannot be undone after a restart, or a change in another tab.")
            return self._with_undo(*before)

    def _with_undo(self, classes: list[str], records: Records) -> str:
        before, ticket = (self.classes, self.records), secrets.token_hex(8)
        self._save(classes, records)
        self._class_changes[ticket] = before, (classes, records)
        return ticket

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            stat = self.path.stat()
        except OSError:  # writing then says why
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

    def _save(self, classes: list[str], records: Records) -> None:
        stamp = self._file_stamp()
        if stamp not in (self._stamp, None):
            raise CascadeError(
                f"{self.path} was changed by another program. Start `cascade label` again to go "
                "on from that."
            )
        # A file that was only deleted is written again. If its pictures went too, it has moved.
        if stamp is None and not (
            self.path.parent.is_dir()
            and (not self._stamp or not records or any(Path(p).exists() for p in records))
        ):
            raise CascadeError(
                f"cannot write {self.path}: the project has been moved. Start `cascade label` "
                "again in its new place."
            )
        write_atomically(self.path, self._encode(Project(classes, records, self.sources)))
        self.classes, self.records, self._stamp = classes, records, self._file_stamp()
        self.after_save(records)
