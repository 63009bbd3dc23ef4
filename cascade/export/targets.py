"""The kinds of file that an export can be, chosen by the name's suffix."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cascade.errors import OptionError
from cascade.export.arduino import LIBRARY, write_library
from cascade.export.c_header import write_header
from cascade.export.es_module import write_module
from cascade.export.fitting import USUAL_FRAME, size_range
from cascade.files import GENERATED, MODEL, Kind, PathLike, as_path
from cascade.model.describe import summary
from cascade.model.formats.old import to_old_xml
from cascade.model.formats.write import to_xml, write_xml
from cascade.model.value import Cascade
from cascade.progress import Note, Progress
from cascade.units import Size, format_memory, format_size

# What may be written as XML: its own suffixes, none, a version, or the mark of a copy.
_XML_SUFFIX = re.compile(r"(\.(xml|gz|v?\d+|bak|tmp|new|old|orig|out))?")
_WITH_RUNTIME = {
    ".h": write_header,
    ".hpp": write_header,
    ".zip": write_library,
    ".mjs": write_module,
}


class Target(NamedTuple):
    path: Path
    xml_format: str | None
    consumer: str | None

    @property
    def kind(self) -> Kind:
        suffix = self.path.suffix.lower()
        return LIBRARY if suffix == ".zip" else GENERATED if suffix in _WITH_RUNTIME else MODEL

    @property
    def is_for_device(self) -> bool:
        return _WITH_RUNTIME.get(self.path.suffix.lower()) in (write_header, write_library)


def choose(path: PathLike, xml_format: str | None, consumer: str | None) -> Target:
    path = as_path("path", path)
    suffix = path.suffix.lower()
    if xml_format not in (None, "current", "old"):
        raise OptionError(f"--format takes current or old, not {xml_format!r}.")
    if suffix == ".cascade":
        raise OptionError(
            f"cannot write {path}: .cascade is OpenMV's own format. Write a .xml file with "
            "--for openmv, and give that to OpenMV's converter."
        )
    if suffix in _WITH_RUNTIME:
        if xml_format is not None or consumer is not None:
            raise OptionError(f"--format and --for are for XML. Leave them out to write {path}.")
    elif not _XML_SUFFIX.fullmatch(suffix):
        raise OptionError(
            f"cannot write {path}: there is no export to {suffix}. End the name in .xml or "
            ".xml.gz for OpenCV, in .h for C and C++, in .zip for Arduino, or in .mjs for "
            "JavaScript."
        )
    if consumer is not None and suffix == ".gz":
        raise OptionError(f"--for {consumer} writes plain XML. Take .gz off {path}.")
    return Target(path, xml_format, consumer)


def write(model: Cascade, target: Target, frame: Size | None, progress: Progress) -> None:
    """`frame` is the one that the model was fitted to, if any."""
    if frame and not target.is_for_device:
        sizes = size_range(model, frame)
        progress(Note(f"In frames of {format_size(frame)} it looks for objects from {sizes}."))
    if writer := _WITH_RUNTIME.get(target.path.suffix.lower()):
        advice = writer(model, target.path, frame or USUAL_FRAME)
        progress(Note(f"Wrote {target.path}: {summary(model)}.\n{advice}"))
        return
    xml = _xml(model, target)
    write_xml(target.path, xml)
    progress(Note(f"Wrote {target.path}: {summary(model)}, {format_memory(len(xml))} of XML."))


def _xml(model: Cascade, target: Target) -> bytes:
    if target.consumer != "cv2-cuda":
        return to_old_xml(model) if target.xml_format == "old" else to_xml(model)
    if model.feature == "haar" and target.xml_format == "current":
        raise OptionError("cv2.cuda reads Haar only in the old format. Leave --format out.")
    if model.feature == "haar" or target.xml_format == "old":
        return to_old_xml(model)
    # cv2.cuda goes by this tag, not by the trees.
    return to_xml(replace(model, record=model.record._replace(max_depth=1)))
