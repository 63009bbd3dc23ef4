"""One HTML page that needs no other file, no script and no network."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath

from cascade.evaluation import summary
from cascade.evaluation.charts import COLOURS, Axis, Line, chart, legend
from cascade.evaluation.curve import Point
from cascade.evaluation.result import Measurements
from cascade.evaluation.stages import NO_WINDOW, StageEffects, stage_effects
from cascade.evaluation.thumbnails import thumbnails
from cascade.files import REPORT, PathLike, write_atomically
from cascade.progress import Progress, warn_only
from cascade.units import count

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
    model, point = evaluation.model, evaluation.shown
    effects = stage_effects(evaluation, progress)
    setting = summary.flags_for(evaluation.method.merge, point.setting)
    labels = (
        f"recall: {point.found:,} of {evaluation.curve.objects:,}",
        "precision",
        f"false boxes per image: {point.false_boxes:,} in all",
    )
    tiles = "".join(
        f"<section><b>{figure}</b>{label}</section>"
        for figure, label in zip(summary.rates(point), labels, strict=True)
    )
    classes = "".join(
        f"<section>{_table(rows, 'results')}</section>" for rows in summary.class_tables(evaluation)
    )
    trees = sum(len(stage.trees) for stage in model.stages)
    return f"""<h2 class="c{colour % COLOURS}">{escape(evaluation.name)}</h2>
<p>{model.feature.upper()}, {model.width}x{model.height}, {count(len(model.stages), "stage")},
{count(trees, "tree")}. The figures and galleries are for <code>{setting}</code>.</p>
<div class="tiles">{tiles}</div>
<section>{_table(summary.settings_table(evaluation, "Detector"), "results")}</section>
{classes}
{_stages(evaluation, effects, colour)}
{_misses(evaluation, effects)}
{_false_boxes(evaluation)}"""


def _bar(share: float, style: str) -> str:
    return f'<div class="bar {style}" style="width:{share:.1%}"></div>'


def _stages(evaluation: Measurements, effects: StageEffects, colour: int) -> str:
    stages, lost = evaluation.model.stages, Counter(effects.lost_at)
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
        f"Of the other misses, {lost[len(stages)]:,} passed every stage but "
        f"had too little support or were merged with a neighbour, and {lost[NO_WINDOW]:,} fit no "
        "window of the scan."
    )
    return _section("Stages", explanation, _markup_table(rows, "stages"))


def _cause(lost_at: int, n_stages: int) -> str:
    if lost_at == NO_WINDOW:
        return "no window fits"
    return "weak or merged" if lost_at == n_stages else f"lost at stage {lost_at + 1}"


def _misses(evaluation: Measurements, effects: StageEffects) -> str:
    total = len(evaluation.misses)
    if not total:
        return _section("Misses", "Every object was found.", "")
    shown = min(total, GALLERY_SIZE)
    chosen = [n * total // shown for n in range(shown)]
    chosen.sort(key=effects.lost_at.__getitem__)
    misses = [evaluation.misses[n] for n in chosen]
    urls = thumbnails([(miss.scene, miss.box) for miss in misses], false=False)
    causes = [_cause(effects.lost_at[n], len(evaluation.model.stages)) for n in chosen]
    figures = [
        _figure(url, cause, miss.scene.name, miss.box)
        for url, cause, miss in zip(urls, causes, misses, strict=True)
    ]
    which = f"{total} in all" if shown == total else f"{shown} of {total:,}, spread over the set"
    explanation = f"{which}. Training needs more objects like these."
    return _section("Misses", explanation, f'<div class="gallery">{"".join(figures)}</div>')


def _false_boxes(evaluation: Measurements) -> str:
    worst = evaluation.false_boxes[:GALLERY_SIZE]
    if not worst:
        return _section("False boxes", "There are none.", "")
    urls = thumbnails([(item.scene, item.box) for item in worst], false=True)
    unit = "score" if evaluation.method.merge == "nms" else "neighbours"
    figures = [
        _figure(url, f"{unit} {round(item.score, 2):g}", item.scene.name, item.box)
        for url, item in zip(urls, worst, strict=True)
    ]
    explanation = (
        f"{len(evaluation.false_boxes):,} in all. The most confident are shown, in red; labelled "
        "objects are green. Check whether a red box shows an object without a label. "
        "For the rest, add similar scenes to the backgrounds."
    )
    return _section("False boxes", explanation, f'<div class="gallery">{"".join(figures)}</div>')


def _figure(url: str, caption: str, name: str, box: Sequence[int]) -> str:
    x, y, w, h = box
    where = escape(f"{name}: {w}x{h} at {x}, {y}")
    return (
        f'<figure title="{where}"><img src="{url}" alt="{where}">'
        f"<figcaption>{caption}<span>{escape(PurePath(name).name)}</span></figcaption></figure>\n"
    )
