"""A model and its runtime as one C header."""

import re
import struct
import textwrap
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cascade.export.fitting import size_range
from cascade.export.footprint import footprint_of, overhead_of
from cascade.export.runtime import FOLDER, joined
from cascade.export.tables import MODEL, Function, Pointer, Table, classes_of, tables_of
from cascade.files import GENERATED, write_atomically
from cascade.model.describe import summary
from cascade.model.value import Cascade
from cascade.units import Size, format_memory, format_size

_HEADER = """\
/* Written by `cascade export`: {summary}.
 * The runtime is under Apache-2.0. Do not compile it with -ffast-math.
 *
{usage}
 */
#ifndef {guard}
#define {guard}

#if defined(CASCADE_RUNTIME) && CASCADE_RUNTIME != {release}
#error "These headers come from different releases of cascade. Export them all again."
#endif
#define CASCADE_RUNTIME {release}

/* GCC would fuse a product with a sum, which rounds differently, and turn loops into calls. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC push_options
#pragma GCC optimize("fp-contract=off", "no-tree-loop-distribute-patterns")
#endif

{runtime}\
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC pop_options
#endif

/* clang-format off */
{tables}

#endif
"""
_USAGE = """\
static uint8_t workspace[{workspace}];  // cascade_workspace_size(&{name}, {width}, {height}, NULL)
static cascade_box boxes[64];
int n = cascade_detect(&{name}, pixels, {width}, {height}, {stride}, {format}, NULL,
                       workspace, sizeof workspace, boxes, 64);  // negative on an error"""


class Header(NamedTuple):
    text: str
    needs: str  # the flash, the RAM and the work, in words
    usage: str  # lines to paste

    @classmethod
    def of(cls, model: Cascade, name: str, frame: Size) -> "Header":
        tables = tables_of(model)
        footprint, overhead = footprint_of(model, tables, frame), overhead_of(model)
        usage = _USAGE.format(
            name=name,
            workspace=footprint.workspace,
            width=frame[0],
            height=frame[1],
            stride=f"3 * {frame[0]}" if model.needs_colour else frame[0],
            format="CASCADE_BGR" if model.needs_colour else "CASCADE_GREY",
        )
        definitions = _definitions(name, tables, classes_of(model))
        scanning = [f"{model.feature}.h", "stumps.h" if model.refiner else "merge.h"]
        finding = ["propose.h"] if model.proposer else scanning
        whole_runtime = joined(sorted(source.name for source in FOLDER.glob("*.h")))
        text = _HEADER.format(
            summary=summary(model),
            usage=textwrap.indent(usage, " *   "),
            # With the tables in it, two models of one name are an error, and not one model.
            guard=f"CASCADE_TABLES_{zlib.crc32(definitions.encode()):08X}",
            release=f"{zlib.crc32(whole_runtime.encode()):#x}",
            runtime=joined(["types.h", *finding, "camera.h", "counting.h"]),
            tables=definitions,
        )
        flash = sum(struct.calcsize(table.format()) for table in tables.values())
        needs = (
            f"In frames of {format_size(frame)} it looks for objects from "
            f"{size_range(model, frame)}.\n"
            f"Flash: {format_memory(flash)} of tables, and about {format_memory(overhead.code)} "
            "of code on a Cortex-M4.\n"
            f"RAM: {format_memory(footprint.workspace)} of workspace and "
            f"{format_memory(overhead.stack)} of stack, beside the frame.\n"
            f"Work: {footprint.work}.\n"
            "Give --frame for another camera. A larger --min-size saves most of the work."
        )
        return cls(text, needs, usage)


def write_header(model: Cascade, path: Path, frame: Size) -> str:
    """Returns what a user needs to know."""
    header = Header.of(model, model_name(path), frame)
    write_atomically(path, header.text.encode(), GENERATED)
    return (
        f'{header.needs}\n\n  #include "{path.name}"\n{textwrap.indent(header.usage, "  ")}\n\n'
        "A camera's frame needs no converting: give CASCADE_RGB565, CASCADE_RGB565_HIGH_FIRST or\n"
        f"CASCADE_YUYV, with a stride of 2 * {frame[0]}."
    )


def model_name(path: Path) -> str:
    """The model's variable: face_model for face.h."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
    if not stem:  # a name in another script; two such headers must still differ
        stem = f"{zlib.crc32(path.stem.encode(errors='replace')):08d}"
    return f"m{stem}_model" if stem[0].isdigit() else f"{stem}_model"


def _definitions(name: str, tables: dict[str, Table], classes: tuple[str, ...]) -> str:
    def text(value: object) -> str:
        if isinstance(value, Pointer):
            present = value.table in tables or (value.table == "class_names" and classes)
            return f"{name}_{value.table}" if present else "NULL"
        if isinstance(value, Function):
            return value.name
        if isinstance(value, tuple):
            return "{" + ", ".join(map(text, value)) + "}"
        return f"{value!s}f" if isinstance(value, np.float32) else str(value)

    def wrapped(line: str) -> str:
        return textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="  ")

    parts = []
    if classes:
        names = "".join(f"  {_string(one)},\n" for one in classes)
        parts.append(f"static const char* const {name}_class_names[] = {{\n{names}}};")
    for suffix, table in tables.items():
        rows = [f"{text(row)}," for row in table.rows]
        if suffix == MODEL:
            start = f"CASCADE_MAYBE_UNUSED static const {table.c_type} {name} ="
            parts.append(f"{start}\n{wrapped(rows[0][:-1])};")
            continue
        lines = map(wrapped, rows if isinstance(table.rows[0], tuple) else [" ".join(rows)])
        start = f"static const {table.c_type} {name}_{suffix}[] = {{"
        parts.append("\n".join([start, *lines, "};"]))
    return "\n\n".join(parts)


def _string(text: str) -> str:
    """UTF-8, with whatever could mean something to the compiler in octal."""
    escaped = re.sub(rb"[^\w .-]", lambda match: b"\\%03o" % ord(match[0]), text.encode())
    return f'"{escaped.decode()}"'
