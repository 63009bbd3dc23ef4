"""Builds the WebAssembly that modules carry: `python -m cascade.export.runtime.build`.

It needs clang and lld. The results are committed, so that users need neither. Each ends with a
digest of what it was built from, by which a test tells whether it is current.
"""

import hashlib
import re
import subprocess
from pathlib import Path

from cascade.export.runtime import FOLDER, joined

BUILDS = {  # each with its source and its own flags
    "plain.wasm": ["wasm.c"],
    "refined.wasm": ["wasm.c", "-DCASCADE_REFINED"],
    "proposed.wasm": ["wasm.c", "-DCASCADE_PROPOSED", "-O2"],
    "tracker.wasm": ["tracker_wasm.c"],
}
FLAGS = [
    *("--target=wasm32", "-std=c99", "-Oz", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint"),
    *("-ffreestanding", "-nostdlib", "-Wall", "-Wextra", "-Werror", "-pedantic"),
    # The stack and the constants fit the first page of memory. The model's tables follow it.
    "-Wl,--no-entry,--strip-all,--compress-relocations,--stack-first,-z,stack-size=32768",
]


def stamp(name: str) -> bytes:
    """A custom section that is named by the digest. Comments and layout do not count."""
    source, *own_flags = BUILDS[name]
    code = re.sub(r"/\*.*?\*/|\s", "", joined([source]), flags=re.DOTALL)
    digest = hashlib.sha256(" ".join([code, *FLAGS, *own_flags]).encode()).hexdigest()[:16]
    return bytes([0, len(digest) + 1, len(digest)]) + digest.encode()


def build(folder: Path) -> None:
    for name, (source, *own_flags) in BUILDS.items():
        subprocess.run(
            ["clang", *FLAGS, *own_flags, FOLDER / source, "-o", folder / name], check=True
        )
        (folder / name).write_bytes((folder / name).read_bytes() + stamp(name))
        (folder / name).chmod(0o644)


if __name__ == "__main__":
    build(FOLDER)
