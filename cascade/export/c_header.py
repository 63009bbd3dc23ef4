"""A model and its runtime as one C header."""

import re
import textwrap
import zlib
from pathlib import Path

import numpy as np

from cascade.export.footprint import code_bytes, workspace_bytes
from cascade.export.runtime import joined
from cascade.export.tables import MODEL, Function, Pointer, Table, classes_of, tables_of
from cascade.files import GENERATED, write_atomically
from cascade.model.describe import summary
from cascade.model.value import Cascade
from cascade.units import format_memory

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
static uint8_t workspace[{workspace}];  // cascade_workspace_size(&{name}, 320, 240, NULL)
cascade_box boxes[32];
int n = cascade_detect(&{name}, pixels, 320, 240, {stride}, {format}, NULL,
                       workspace, sizeof workspace, boxes, 32);  // negative on an error"""


def write_header(model: Cascade, path: Path) -> str:
    """Returns what a user needs to know."""
    name, tables = model_name(path), tables_of(model)
    workspace = workspace_bytes(model, 320, 240)
    usage = _USAGE.format(
        name=name,
        workspace=workspace,
        stride="3 * 320" if model.needs_colour else "320",
        format="CASCADE_BGR" if model.needs_colour else "CASCADE_GREY",
    )
    definitions = _definitions(name, tables, classes_of(model))
    merging = "refine.h" if model.refiner else "merge.h"
    whole_runtime = joined(["lbp.h", "haar.h", "merge.h", "refine.h", "camera.h", "counting.h"])
    header = _HEADER.format(
        summary=summary(model),
        usage=textwrap.indent(usage, " *   "),
        # With the tables in it, two models of one name are an error, and not one model.
        guard=f"CASCADE_TABLES_{zlib.crc32(definitions.encode()):08X}",
        release=f"{zlib.crc32(whole_runtime.encode()):#x}",
        runtime=joined(["types.h", f"{model.feature}.h", merging, "camera.h", "counting.h"]),
        tables=definitions,
    )
    write_atomically(path, header.encode(), GENERATED)
    flash = format_memory(sum(table.n_bytes for table in tables.values()))
    return (
        f"Flash: {flash} of tables, and about {format_memory(code_bytes(model))} of code on a "
        f"Cortex-M4.\nRAM: {format_memory(workspace)} for 320x240 frames, or "
        f"{format_memory(workspace_bytes(model, 640, 480))} for 640x480, beside the frame.\n\n"
        f'  #include "{path.name}"\n{textwrap.indent(usage, "  ")}\n'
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
