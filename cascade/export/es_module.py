"""A model and its runtime as one ES module, with type declarations beside it."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from cascade.export.runtime import FOLDER
from cascade.export.tables import (
    MODEL,
    Function,
    Pointer,
    Table,
    classes_of,
    tables_of,
    threshold_of,
)
from cascade.files import GENERATED, check_output, write_atomically
from cascade.model.describe import summary
from cascade.model.value import Cascade
from cascade.units import format_memory

TABLES_AT = 65536  # past the first page of memory, which the runtime keeps for itself


def write_module(model: Cascade, path: Path) -> str:
    """Returns what a user needs to know."""
    runtime = FOLDER / ("refined.wasm" if model.refiner else "plain.wasm")
    constants = {
        "RUNTIME": _packed(runtime.read_bytes()),
        "TABLES": _packed(memory_image(tables_of(model))),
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


def memory_image(tables: dict[str, Table]) -> bytes:
    """The tables as they lie in memory from TABLES_AT on, the model's first."""
    tables = {MODEL: tables[MODEL]} | tables
    addresses, end = {}, TABLES_AT
    for name, table in tables.items():
        addresses[name] = end
        end += -(-table.n_bytes // 8) * 8

    def numbers(value: object) -> Iterator[object]:
        if isinstance(value, Pointer):
            yield addresses.get(value.table, 0)
        elif isinstance(value, Function):
            yield 0
        elif isinstance(value, tuple):
            for item in value:
                yield from numbers(item)
        else:
            yield value

    image = bytearray(end - TABLES_AT)
    for name, table in tables.items():
        layout, fields = "<" + table.layout * len(table.rows), numbers(tuple(table.rows))
        struct.pack_into(layout, image, addresses[name] - TABLES_AT, *fields)
    return bytes(image)
