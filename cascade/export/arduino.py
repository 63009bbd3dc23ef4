"""A model as an Arduino library, with a sketch for the camera of an ESP32."""

import io
import re
import zipfile
from pathlib import Path
from string import Template

from cascade.errors import OptionError
from cascade.export.c_header import Header, model_name
from cascade.export.runtime import FOLDER
from cascade.files import Kind, first_bytes, write_atomically
from cascade.model.value import Cascade
from cascade.units import Size, format_size

# Those that all of Espressif's camera drivers since 2020 have, from the smallest up.
CAMERA_FRAMES = {
    "96X96": (96, 96),
    "QQVGA": (160, 120),
    "QCIF": (176, 144),
    "HQVGA": (240, 176),
    "240X240": (240, 240),
    "QVGA": (320, 240),
    "CIF": (400, 296),
    "HVGA": (480, 320),
    "VGA": (640, 480),
    "SVGA": (800, 600),
    "XGA": (1024, 768),
    "HD": (1280, 720),
    "SXGA": (1280, 1024),
    "UXGA": (1600, 1200),
}
MOST_NAME = 63  # characters of a library's name
_PROPERTIES = """\
# Written by `cascade export`.
name={name}
version=1.0.0
author=cascade export
maintainer=cascade export
sentence=Finds objects in the frames of a camera.
paragraph=It holds a trained model and its runtime, and allocates nothing.
category=Data Processing
url=
architectures=*
includes={name}.h
"""
# Ours starts with that file, uncompressed. A zip that its user packed again does not.
_START = re.compile(rb"PK\x03\x04.{26}\w+/library\.properties# Written by `cascade ", re.DOTALL)
LIBRARY = Kind(
    "a library that cascade wrote", lambda path: bool(_START.match(first_bytes(path, 256)))
)


def write_library(model: Cascade, path: Path, frame: Size) -> str:
    """Returns what a user needs to know."""
    variable, camera = model_name(path), _camera_frame(frame)
    name, header = variable[:MOST_NAME], Header.of(model, variable, frame)
    sketch = Template((FOLDER / "camera.ino").read_text("utf-8")).substitute(
        library=name,
        model=variable,
        width=frame[0],
        height=frame[1],
        frame_size=camera,
        camera_format="RGB565" if model.needs_colour else "GRAYSCALE",
        format="RGB565_HIGH_FIRST" if model.needs_colour else "GREY",
        pixel_bytes=2 if model.needs_colour else 1,
    )
    files = {
        "library.properties": _PROPERTIES.format(name=name),
        f"src/{name}.h": header.text,
        "examples/Camera/Camera.ino": sketch,
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, (place, text) in enumerate(files.items()):
            entry = zipfile.ZipInfo(f"{name}/{place}")  # without a date, so that exports repeat
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED if number else zipfile.ZIP_STORED)
    write_atomically(path, packed.getvalue(), LIBRARY)
    advice = f"{header.needs}\n"
    if CAMERA_FRAMES[camera] != frame:
        advice += f"The sketch takes the middle of {format_size(CAMERA_FRAMES[camera])} frames.\n"
    return (
        f"{advice}\nIn the Arduino IDE, choose Sketch > Include Library > Add .ZIP Library, and\n"
        f"then File > Examples > {name} > Camera.\n"
    )


def _camera_frame(frame: Size) -> str:
    for name, (width, height) in CAMERA_FRAMES.items():
        if width >= frame[0] and height >= frame[1]:
            return name
    raise OptionError(
        f"an ESP32's camera gives frames of up to 1600x1200, not {format_size(frame)}. "
        "Give a smaller --frame, or export a .h file."
    )
