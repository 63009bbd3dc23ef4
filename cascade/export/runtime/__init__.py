"""The runtime's sources, joined into one text."""

import re
from pathlib import Path

FOLDER = Path(__file__).parent
_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


def joined(names: list[str]) -> str:
    """These files, with what they include written in their place, once."""
    seen: set[Path] = set()

    def text_of(path: Path) -> str:
        path = path.resolve()
        if path in seen:
            return ""
        seen.add(path)
        text = path.read_text("utf-8")
        return _INCLUDE.sub(lambda match: text_of(path.parent / match[1]), text) + "\n"

    return "".join(text_of(FOLDER / name) for name in names)
