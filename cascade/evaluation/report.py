"""One HTML page that needs no other file, no script and no network."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath
from typing import TypeVar

from cascade.evaluation import summary
from cascade.evaluation.charts import COLOURS, Axis, Line, chart, legend
from cascade.evaluation.curve import Point
from cascade.evaluation.result import FalseBox, Measurements, Miss, WrongName
from cascade.evaluation.stages import NO_WINDOW, StageEffects, stage_effects
from cascade.evaluation.thumbnails import thumbnails
from cascade.files import REPORT, PathLike, write_atomically
from cascade.progress import Progress, warn_only
from cascade.units import count

Item = TypeVar("Item")
GALLERY_SIZE = 32
_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)
_FALSE = Axis("False boxes per image", (0.01, 0.1, 1, 10), "{:g}".format, logarithmic=True)


def write_report(
    evaluations: Sequence[Measurements], path: PathLike, progress: Progress = warn_only
) -> None:
    """The evaluations must share their images and their method."""
    style = (files("cascade.evaluation") / "report.css").read_text(encoding="utf-8")
    names = escape(", ".join(evaluation.name for evaluation in evaluations))
    models = "".join(_model(e, colour, progress) for colour, e in enumerate(evaluations))
    warnings = (summary.training_warning(e.name, e.model, e.scenes) for e in evaluations)
    warned = "".join(f'<p class="warning">{escape(text)}</p>' for text in warnings if text)
    page = f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation of {names}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body><main>
<h1>Cascade evaluation</h1>
<p>{summary.describe_truth(evaluations[0])}</p>
{warned}
<section>{_table(summary.ranking_table(evaluations), "results")}</section>
{_curves(evaluations)}
{models}
</main></body>
</html>
"""
    content = page.encode("utf-8", "replace")  # a file name may not be valid text
    write_atomically(path, content, REPORT)


def _table(rows: Sequence[Sequence[str]], style: str) -> str:
    return _markup_table([[escape(cell) for cell in row] for row in rows], style)


def _markup_table(rows: Sequence[Sequence[str]], style: str) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows[1:])
    return f'<table class="{style}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _section(title: str, explanation: str, markup: str) -> str:
    return f"<section><h3>{escape(title)}</h3><p>{escape(explanation)}</p>{markup}</section>\n"


def _miss_steps(points: Sequence[Point]) -> list[tuple[float, float]]:
    """The lowest miss rate within each number of false boxes on the axis."""
    least, most = _FALSE.ticks[0], _FALSE.ticks[-1]
    lowest, miss = {least: 1.0}, 1.0
    for point in sorted(points, key=lambda point: point.false_per_image):
        if point.false_per_image <= most:
            miss = lowest[max(point.false_per_image, least)] = min(miss, 1 - point.recall)
    return [*lowest.items(), (most, miss)]


def _curves(evaluations: Sequence[Measurements]) -> str:
    misses, precisions = [], []
    for colour, evaluation in enumerate(evaluations):
        for merge, curve in evaluation.curves.items():
            way = "cascade detect" if merge == "nms" else "cv2's grouping"
            line = Line(f"{evaluation.name}, {way}", colour, merge == "group", (), None)
            points, best = curve.points, curve.recommended
            mark = (best.false_per_image, 1 - best.recall) if best else None
            misses.append(line._replace(points=_miss_steps(points), mark=mark))
            # From lax to strict, so that a precision holds down to the next lower recall.
            steps = [(point.recall, point.precision) for point in reversed(points) if point.found]
            mark = (best.recall, best.precision) if best else None
            precisions.append(line._replace(points=steps, mark=mark))
    miss, recall, precision = (
        Axis(label, _SHARES, "{:.0%}".format) for label in ("Miss rate", "Recall", "Precision")
    )
    charts = chart(_FALSE, miss, misses) + chart(recall, precision, precisions)
    return _section(
        "Curves",
        f"Dots mark the recommended settings, which have the best F1. {summary.MEAN_MISS}",
        f'<div class="pair">{charts}</div>{legend(misses)}',
    )


def _model(evaluation: Measurements, colour: int, progress: Progress) -> str:
    point, n_wrong = evaluation.shown, len(evaluation.wrong_names)
    effects = stage_effects(evaluation, progress)
    setting = summary.flags_for(evaluation.method.merge, point.setting)
    wrong = f", and {count(n_wrong, 'wrong name')}" if n_wrong else ""
    labels = (
        f"recall: {point.found:,} of {evaluation.curve.objects:,} found; "
        f"{len(evaluation.misses):,} missed{wrong}",
        f"precision: {point.found:,} of {count(point.found + point.false_boxes, 'box')} right",
        f"false boxes per image: {len(evaluation.false_boxes):,} stray{wrong}",
    )
    tiles = "".join(
        f"<section><b>{figure}</b>{label}</section>"
        for figure, label in zip(summary.rates(point), labels, strict=True)
    )
    steps = "".join(f"<li>{escape(step)}</li>" for step in summary.steps(evaluation))
    return f"""<h2 class="c{colour % COLOURS}">{escape(evaluation.name)}</h2>
<ol>{steps}</ol>
<p>The figures and galleries are for <code>{setting}</code>.</p>
<div class="tiles">{tiles}</div>
<section>{_table(summary.settings_table(evaluation, "Detector"), "results")}</section>
{_classes(evaluation) if evaluation.classes else ""}
{_stages(evaluation, effects, colour)}
{_misses(evaluation, effects)}
{_wrong_names(evaluation) if evaluation.classes else ""}
{_false_boxes(evaluation)}"""


def _classes(evaluation: Measurements) -> str:
    names = list(map(escape, evaluation.classes))
    rows = [["True class", *names, "missed"]]
    for row, (name, counts) in enumerate(
        zip([*names, "no object"], evaluation.confusion, strict=True)
    ):
        cells = (_shaded(n, sum(counts), column == row) for column, n in enumerate(counts))
        rows.append([name, *cells])
    figures = _table(summary.class_tables(evaluation)[0], "results")
    return _section("Classes", "", figures) + _section(
        "Confusion matrix",
        "A row is a true class, and a column is the name that was given. Right names are green "
        "and mistakes red, the darker the larger their share of the row.",
        _markup_table(rows, "confusion"),
    )


def _shaded(n: int, total: int, is_right: bool) -> str:
    if not n:
        return ""
    style = "right" if is_right else "lost"
    return f'<div class="{style}" style="--share:{0.12 + 0.48 * n / total:.0%}">{n:,}</div>'


def _bar(share: float, style: str) -> str:
    return f'<div class="bar {style}" style="width:{share:.1%}"></div>'


def _stages(evaluation: Measurements, effects: StageEffects, colour: int) -> str:
    stages, lost = evaluation.model.stages[: evaluation.n_stages], Counter(effects.lost_at)
    if not stages:
        explanation = (
            f"Of the objects that were missed, {lost[NO_WINDOW]:,} had no candidate from the "
            f"proposer, and {lost[0]:,} had one that the refiner dropped or did not fit to them."
        )
        return _section("Steps", explanation, "")
    most_lost = max(1, *(lost[number] for number in range(len(stages))))
    rows = [["Stage", "Trees", "Background rejected", "", "Windows left", "Objects lost", ""]]
    for number, stage in enumerate(stages):
        before, after = effects.windows[number : number + 2]
        rejected = 1 - after / before if before else 0
        rows.append(
            [
                str(number + 1),
                str(len(stage.trees)),
                f"{rejected:.0%}" if before else "none left",
                _bar(rejected, f"c{colour % COLOURS}"),
                f"{after:,}",
                str(lost[number]),
                _bar(lost[number] / most_lost, "lost"),
            ]
        )
    explanation = (
        "Each stage's share of the background that reaches it, estimated for the "
        f"{count(effects.windows[0], 'window')} of a few images. An object is lost at the stage "
        "that rejects the last window on it. "
        f"Of the other misses, {lost[len(stages)]:,} passed all these stages and were "
        f"{_last_cause(evaluation)}, and {lost[NO_WINDOW]:,} fit no window of the scan."
    )
    return _section("Stages", explanation, _markup_table(rows, "stages"))


def _last_cause(evaluation: Measurements) -> str:
    """What becomes of a missed object that the scan did not lose."""
    return "dropped by the refiner" if evaluation.refiner else "weak or merged"


def _cause(lost_at: int, evaluation: Measurements) -> str:
    if lost_at == NO_WINDOW:
        return "no window fits" if evaluation.n_stages else "not proposed"
    is_late = lost_at == evaluation.n_stages
    return _last_cause(evaluation) if is_late else f"lost at stage {lost_at + 1}"


def _spread(items: Sequence[Item]) -> tuple[list[Item], str]:
    """As many as a gallery holds, and the words for that choice."""
    total, shown = len(items), min(len(items), GALLERY_SIZE)
    which = f"{total} in all" if shown == total else f"{shown} of {total:,}, spread over the set"
    return [items[n * total // shown] for n in range(shown)], which


def _misses(evaluation: Measurements, effects: StageEffects) -> str:
    if not evaluation.misses:
        return _section("Misses", "Every object has a box.", "")
    chosen, which = _spread(list(zip(evaluation.misses, effects.lost_at, strict=True)))
    chosen.sort(key=lambda pair: pair[1])
    gallery = _gallery([(miss, miss.label, _cause(at, evaluation)) for miss, at in chosen])
    return _section("Misses", f"{which}. Training needs more objects like these.", gallery)


def _wrong_names(evaluation: Measurements) -> str:
    if not evaluation.wrong_names:
        return _section("Wrong names", "There are none.", "")
    chosen, which = _spread(evaluation.wrong_names)
    explanation = (
        f"{which}. The object has a box, but of another class, which lowers both recall and "
        "precision. Check its label, and add examples of both classes."
    )
    gallery = _gallery([(each, each.label, f"named {each.given}") for each in chosen])
    return _section("Wrong names", explanation, gallery)


def _false_boxes(evaluation: Measurements) -> str:
    worst = evaluation.false_boxes[:GALLERY_SIZE]
    if not worst:
        return _section("False boxes", "There are none.", "")
    unit = "score" if evaluation.method.merge == "nms" else "neighbours"
    gallery = _gallery([(each, each.given, f"{unit} {round(each.score, 2):g}") for each in worst])
    explanation = (
        f"{len(evaluation.false_boxes):,} in all. The most confident are shown, in red; labelled "
        "objects are green. Check whether a red box shows an object without a label. "
        "For the rest, add similar scenes to the backgrounds."
    )
    return _section("False boxes", explanation, gallery)


def _gallery(items: Sequence[tuple[Miss | WrongName | FalseBox, str, str]]) -> str:
    """Each item is a mistake, its class if there are several, and a caption."""
    false = isinstance(items[0][0], FalseBox)
    urls = thumbnails([(each.scene, each.box) for each, _, _ in items], false=false)
    figures = []
    for url, (mistake, label, caption) in zip(urls, items, strict=True):
        name, (x, y, w, h) = mistake.scene.name, mistake.box
        where = escape(f"{name}: {w}x{h} at {x}, {y}")
        figures.append(
            f'<figure title="{where}"><img src="{url}" alt="{where}"><figcaption>'
            f"<b>{escape(label)}</b>{escape(caption)}<span>{escape(PurePath(name).name)}</span>"
            "</figcaption></figure>\n"
        )
    return f'<div class="gallery">{"".join(figures)}</div>'
