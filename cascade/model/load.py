"""`cascade.load`: a model from a file, from bytes or from a -data folder."""

import os
from pathlib import Path

from cascade.errors import CascadeError, check_type
from cascade.files import PathLike
from cascade.model.formats.read import read_xml
from cascade.model.value import Cascade
from cascade.progress import Progress, warn_only

BUNDLED = Path(__file__).with_name("face.xml")


def load(path: PathLike | bytes) -> Cascade:
    """Read an LBP or Haar cascade.

    `path` is a file in either of OpenCV's XML formats, plain or as `.gz`; the bytes of such XML; or
    a -data folder of opencv_traincascade. Anything else raises CascadeError, with the cause.
    """
    if isinstance(path, bytes | bytearray | memoryview):
        return read_xml(bytes(path))
    check_type("the model", path, str | os.PathLike, "a path or the bytes of an XML file")
    return load_path(Path(path))


def load_path(
    path: Path,
    progress: Progress = warn_only,
    max_stages: int | None = None,
    line_weight: int | None = None,
) -> Cascade:
    """A file whole, or the first `max_stages` of a -data folder."""
    if not os.path.isdir(path):  # noqa: PTH112 (this one never raises)
        return read_xml(path)
    if not (path / "params.xml").exists():
        if (path / "0" / "AdaBoostCARTHaarClassifier.txt").exists():
            raise CascadeError(
                f"{path} holds the stages of opencv_haartraining, which cannot be read. Give the "
                f"XML file that it writes when it ends, {path.name}.xml, or make one from the "
                "folder with OpenCV 2's convert_cascade."
            )
        finished = path / "cascade.xml"
        remedy = f"Use {finished}" if finished.exists() else "Give a cascade's XML file"
        raise CascadeError(
            f"the model {path} is a folder, and has no params.xml as a -data folder of "
            f"opencv_traincascade would. {remedy}."
        )
    from cascade.model.formats.folder import read_folder  # `cascade detect` rarely needs it

    model = read_folder(path, max_stages, line_weight, progress)
    if not model.stages:
        raise CascadeError(f"{path} has no stage0.xml. Let training finish one stage first.")
    return model
