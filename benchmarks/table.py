"""The table in docs/performance.md, and the README's chart of it."""

import math
import re
from html import escape
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parents[1] / "docs"
HEADING = "| Work | Beside | Its time | Our time | Ratio | Notes |\n"
HEADING += "| --- | --- | ---: | ---: | ---: | --- |\n"
CHARTED = re.compile(r"Train, |Detect, .*1920x1080, 2 threads")


class Row(NamedTuple):
    work: str
    beside: str
    their_seconds: float
    our_seconds: float
    notes: str = ""

    def __str__(self) -> str:
        ratio = self.their_seconds / self.our_seconds
        times = f"{duration(self.their_seconds)} | {duration(self.our_seconds)}"
        shown = f"{ratio:.{2 if ratio < 3 else 1}f}"
        return f"| {self.work} | {self.beside} | {times} | {shown} | {self.notes} |"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 1000 else f"{seconds:.0f} s"


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]


def record(row: Row) -> None:
    """Put the row in the table, in place of the last measurement of the same work."""
    print(row, flush=True)
    page = DOCS / "performance.md"
    before, rest = page.read_text().split(HEADING)
    table, after = ("\n" + rest).split("\n\n", 1)
    lines = {tuple(_cells(line)[:2]): line for line in [*table.split("\n")[1:], str(row)]}
    page.write_text(before + HEADING + "\n".join(lines.values()) + "\n\n" + after)
    bars = [
        (cells[0], float(cells[4]))
        for cells in map(_cells, lines.values())
        if CHARTED.match(cells[0])
    ]
    (DOCS / "speed.svg").write_text(_chart(bars))


def _chart(bars: list[tuple[str, float]]) -> str:
    left, unit, pitch = 290, 150, 26  # pixels: labels, a factor of ten, a row
    height = 62 + pitch * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        f'<rect width="760" height="{height}" fill="#fff"/>',
        '<text x="10" y="22" font-weight="bold">'
        "Times as fast as OpenCV, on the same two threads (log scale)</text>",
    ]
    for power in range(3):
        x = left + power * unit
        parts.append(f'<path d="M{x} 34V{height - 24}" stroke="#ccc"/>')
        parts.append(
            f'<text x="{x}" y="{height - 8}" text-anchor="middle" fill="#666">{10**power}</text>'
        )
    for number, (work, ratio) in enumerate(
        sorted(bars, key=lambda bar: bar[0].startswith("Detect"))
    ):
        y, length = 38 + number * pitch, round(max(math.log10(ratio), 0) * unit)
        colour = "#1d6fb8" if work.startswith("Train") else "#2a9d78"
        label = escape(work.removesuffix(", 1920x1080, 2 threads"))
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{label}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{length}" height="19" fill="{colour}"/>')
        parts.append(f'<text x="{left + length + 6}" y="{y + 14}">{ratio:.3g}</text>')
    return "\n".join([*parts, "</svg>\n"])
