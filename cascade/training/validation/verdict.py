"""Says how good a model is, what that figure rests on, and what to try next."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from cascade.errors import CascadeError
from cascade.files import PathLike
from cascade.media.images import write_image
from cascade.media.sheet import contact_sheet
from cascade.model.describe import cv2_arguments
from cascade.model.value import Cascade, Outcome
from cascade.progress import Note, Progress, Verdict, Warn
from cascade.training.validation.causes import (
    UNLABELLED,
    Cause,
    Evidence,
    causes_of,
    objects_among_backgrounds,
    too_few_stages,
    weak_classes,
)
from cascade.training.validation.measure import Measured
from cascade.training.validation.suspects import find_suspects
from cascade.training.validation.validate import TIGHT_IOU, Validated

# An F1 of 0.8 is one mistake of each kind per five objects. Under 0.5, mistakes outnumber finds.
GOOD_F1, USABLE_F1 = 0.8, 0.5
HOPELESS_ACCEPTANCE = 1e-2  # thousands of windows of a small image pass
MOST_FALSE_BOXES = 2  # per image: backgrounds too few to rule this out cannot vouch for a model


def _figures(measured: Measured, unit: str) -> str:
    parts = []
    if recall := measured.recall:
        parts.append(f"finds {recall.value:.0%} ({recall.low:.0%} to {recall.high:.0%})")
    if false := measured.false_per_image:
        rate = "{:,.2f} ({:,.2f} to {:,.2f})".format(*false)
        parts.append(f"gives {rate} false boxes per {unit}")
    return " and ".join(parts)


def _measurements(run: Evidence, validated: Validated) -> list[str]:
    held, ours, theirs = validated.held, validated.ours, validated.cv2
    unit = "640x480 image" if held.kind == "objects" else "image"
    lax_iou = run.job.machine.method.iou
    iou = f"{TIGHT_IOU if run.model.refiner else lax_iou:g}"
    cv2 = (
        f"cv2, which runs only the stumps, at an IoU of {lax_iou:g} and"
        if run.model.refiner
        else "cv2, at"
    )
    lines = [
        f"On held-out data ({held}), at an IoU of {iou}, with 95% intervals:",
        f"  cascade detect, at a threshold of {ours.setting:g}, {_figures(ours, unit)}",
    ]
    if theirs:
        lines.append(f"  {cv2} minNeighbors={theirs.setting:g}, {_figures(theirs, unit)}")
    else:
        lines.append("  cv2 runs only the stumps, which fire too often to be of use alone")
    if held.kind != "objects":
        return lines
    shown = (
        "These are copies of your one picture, which says little about real objects."
        if run.job.inputs.cutout
        else "Each object was shown alone, and real scenes are harder than most backgrounds."
    )
    return [*lines, f"{shown} Measure on labelled scenes with --val or `cascade eval`."]


def _word(run: Evidence, suspected: bool) -> Verdict:
    ours = run.validated.ours if run.validated else None
    real = run.validated is not None and run.validated.held.kind != "objects"
    copies = run.job.inputs.cutout is not None and not real
    recall = ours.recall.value if ours and ours.recall else None
    false = ours.false_per_image.value if ours and ours.false_per_image else None
    # Without false boxes to count, a low recall still condemns a model.
    quality = ours.f1 if ours and ours.f1 is not None else recall
    lax = not real and too_few_stages(run) is not None
    doubts = lax or (not real and (suspected or run.has_no_pattern))
    hopeless = (suspected and copies) or (lax and run.acceptance > HOPELESS_ACCEPTANCE)
    verdict = Verdict("good", (), None if copies else recall, false)
    if hopeless or (quality is not None and quality < USABLE_F1):
        return verdict._replace(word="unusable")
    if doubts or (quality is not None and quality < GOOD_F1):
        return verdict._replace(word="weak")
    rate = ours.false_per_image if ours else None
    if copies or recall is None or rate is None or (not real and rate.high > MOST_FALSE_BOXES):
        return verdict._replace(word="unmeasured")
    return verdict


def _why_unmeasured(run: Evidence) -> str:
    held, give = run.job.split.held, "Give labelled scenes as --val."
    if run.job.inputs.cutout and held.kind == "objects":
        return f"copies of one picture say little about real objects. {give}"
    if not held.n_objects:
        return f"holding objects out takes 30 crops, or 10 scenes and 16 objects. {give}"
    if run.validated is None:
        return "the model fires too often for its boxes to be merged. Train more stages."
    return f"too few backgrounds could be held out to count false boxes. Add more. {give}"


def _next_step(
    run: Evidence, causes: list[Cause], command: Callable[[Mapping[str, object]], str], tuned: bool
) -> str | None:
    """The first thing to try that differs from the run just made."""
    if causes and causes[0].name == UNLABELLED:
        return None  # the cause says what to do, and no option helps
    changes = [cause.change for cause in causes]
    if run.model.refiner:
        changes.append({"config": "accurate"})
    elif run.job.has_scenes:
        changes.append({"refine": True, "resume": True})
    changes.append({} if tuned else {"tune": True})
    new = (change for change in changes if command({**change, "resume": None}) != command({}))
    return next(map(command, new), None)


def give_verdict(
    run: Evidence,
    sheet: Path | None,
    command: Callable[[Mapping[str, object]], str],
    tuned: bool,
    progress: Progress,
) -> Verdict:
    """`sheet` is where suspects are pictured, and `command` words a change of options."""
    if run.validated:
        progress(Note("\n".join(_measurements(run, run.validated))))
    real = run.validated is not None and run.validated.held.kind != "objects"
    # The search goes by the stumps' eye, which says little once a refiner was measured on scenes.
    is_settled = real and (run.model.refiner is not None or _word(run, False).word == "good")
    suspects = (
        None if is_settled else find_suspects(run.model, run.job.data, run.job.machine.threads)
    )
    verdict = _word(run, suspects is not None)
    causes = weak_classes(run)
    if verdict.word in ("good", "unmeasured"):
        why = "." if verdict.word == "good" else f", since {_why_unmeasured(run)}"
        progress(Note(f"Verdict: {verdict.word}{why}"))
        for cause in causes:
            progress(Warn(str(cause)))
        progress(verdict := verdict._replace(causes=tuple(map(str, causes))))
        return verdict

    causes += causes_of(run)
    # In grey, things of another colour look like the object too.
    if suspects and not any(cause.name.startswith("colour") for cause in causes):
        try:
            if sheet:
                write_image(sheet, contact_sheet(suspects.windows)[0])
        except CascadeError as error:  # the model is written, so the verdict must still follow
            progress(Warn(str(error)))
            sheet = None
        causes.insert(len(causes) if real else 0, objects_among_backgrounds(run, suspects, sheet))
    figures = _figures(run.validated.ours, "image") if run.validated and real else ""
    lines = [f"the model is {verdict.word}" + (f": it {figures}." if figures else ".")]
    lines += [f"  - {cause}" for cause in causes]
    if step := _next_step(run, causes, command, tuned):
        lines.append(f"Next: {step}")
    progress(Warn("\n".join(lines)))
    progress(verdict := verdict._replace(causes=tuple(map(str, causes))))
    return verdict


def outcome_of(model: Cascade, verdict: Verdict, output: PathLike | None) -> Outcome:
    return Outcome(
        model=None if output is None else os.fspath(output),
        verdict=verdict.word,
        causes=list(verdict.causes),
        recall=verdict.recall,
        false_per_image=verdict.false_per_image,
        threshold=model.refiner.threshold if model.refiner else model.threshold,
        cv2=cv2_arguments(model),
        **({"transform": model.channel.matrix} if model.channel else {}),
    )
