"""A model and its runtime as one ES module, with type declarations beside it."""

import base64
import json
import zlib
from pathlib import Path

from cascade.export.runtime import FOLDER
from cascade.export.tables import classes_of, memory_image, tables_of, threshold_of
from cascade.files import GENERATED, check_output, write_atomically
from cascade.model.describe import summary
from cascade.model.value import Cascade
from cascade.units import Size, format_memory

TABLES_AT = 65536  # past the first page of memory, which the runtime keeps for itself


def write_module(model: Cascade, path: Path, frame: Size) -> str:
    """Returns what a user needs to know. A module takes its memory for any `frame` as it runs."""
    way = "proposed" if model.proposer else "refined" if model.refiner else "plain"
    runtime = FOLDER / f"{way}.wasm"
    constants = {
        "RUNTIME": _packed(runtime.read_bytes()),
        "TABLES": _packed(memory_image(tables_of(model), TABLES_AT).tobytes()),
        "TABLES_AT": TABLES_AT,
        "CLASSES": classes_of(model),
        "NEEDS_COLOUR": model.needs_colour,
        "TRACKER": _packed((FOLDER / "tracker.wasm").read_bytes()),
        "THRESHOLD": threshold_of(model),
    }
    sources = ((FOLDER / name).read_text("utf-8") for name in ("module.mjs", "tracker.mjs"))
    lines = [
        f"// Written by `cascade export`: {summary(model)}. The runtime is under Apache-2.0.",
        *(f"const {name} = {_literal(value)};" for name, value in constants.items()),
        *(source.split("\n", 1)[1] for source in sources),  # each without its import
    ]
    module, types = "\n".join(lines).encode(), path.with_suffix(".d.mts")
    check_output(types, GENERATED)  # both files are written, or neither
    write_atomically(path, module, GENERATED)
    declarations = b"// Written by `cascade export`.\n" + (FOLDER / "module.d.mts").read_bytes()
    write_atomically(types, declarations, GENERATED)
    return (
        f"It takes {format_memory(len(module))}, and its types are in {types}.\n\n"
        f"  import {{ detect }} from {_literal(f'./{path.name}')};\n"
        "  const boxes = detect(context.getImageData(0, 0, canvas.width, canvas.height));\n"
    )


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 9)).decode()


def _literal(value: object) -> str:
    return json.dumps(value).replace("<", "\\u003c")  # the module may be put into a <script>
