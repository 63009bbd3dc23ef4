"""opencv_createsamples: its flags, its choice of mode and its log."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cascade.data.formats.vec import read_vec, write_vec
from cascade.data.notices import Notices
from cascade.errors import CascadeError, OptionError
from cascade.files import check_writable
from cascade.legacy.distort import Cutout, Distortion
from cascade.legacy.flags import INT_MAX, PATH, Flag, Log, Settings, number, whole
from cascade.legacy.samples import Copier, cut_boxes
from cascade.legacy.show import show
from cascade.media.images import read_alpha, read_grey
from cascade.progress import Progress, Warn
from cascade.units import Size, count, format_memory

MAX_SIDE = 4096
MAX_VEC_BYTES = 1 << 31
SHOW_SCALE = 4.0
_ANGLE = number(-360, 360)  # the unit is radians, yet scripts that pass degrees must run

FLAGS = (
    Flag("-info", PATH, None, "An info file: read with -vec, written with -img and -bg."),
    Flag("-img", PATH, None, "One picture of the object, to be distorted."),
    Flag("-vec", PATH, None, "The .vec file to write; alone, the one to show."),
    Flag("-bg", PATH, None, "A list of backgrounds for -img."),
    Flag("-num", whole(1), 1000, "How many samples."),
    Flag("-w", whole(1, MAX_SIDE), 24, "The samples' width."),
    Flag("-h", whole(1, MAX_SIDE), 24, "The samples' height."),
    Flag("-bgcolor", whole(-INT_MAX), 0, "The grey level that is transparent in -img."),
    Flag("-bgthresh", whole(-INT_MAX), 80, "Levels this near to -bgcolor are transparent too."),
    Flag("-inv", None, False, "Negate the object.", bare=True),
    Flag("-randinv", None, False, "Negate the object half of the time.", bare=True),
    Flag("-maxidev", whole(0), 40, "The largest change of brightness."),
    Flag("-maxxangle", _ANGLE, 1.1, "The largest turn about the x axis, in radians."),
    Flag("-maxyangle", _ANGLE, 1.1, "The same about the y axis."),
    Flag("-maxzangle", _ANGLE, 0.5, "The same in the picture's plane."),
    Flag("-maxscale", number(), -1, "The largest pasted copy, in windows. -1: by the background."),
    Flag("-rngseed", whole(-INT_MAX), 12345, "The random seed."),
    Flag("-show", number(0), None, "Show the samples, at the scale that follows or 4.", SHOW_SCALE),
)
_DISTORTING = (
    *("-bg", "-bgcolor", "-bgthresh", "-inv", "-randinv", "-maxidev"),
    *("-maxxangle", "-maxyangle", "-maxzangle", "-maxscale", "-rngseed"),
)


def create_samples(settings: Settings, log: Log, progress: Progress) -> None:
    """Runs the first mode whose files are all given."""
    for needed, mode in (
        ({"-img", "-vec"}, _distort),
        ({"-img", "-bg", "-info"}, _paste),
        ({"-info", "-vec"}, _cut),
        ({"-vec"}, _view),
    ):
        if needed <= settings.given:
            log("\n".join(_heading(settings)))
            mode(settings, log, progress)
            return
    raise OptionError(
        "nothing to do. Give -info and -vec to cut out labelled boxes, -img and -vec to distort "
        "one picture, -img, -bg and -info to paste it into backgrounds, or -vec to see samples."
    )


def _heading(settings: Settings) -> list[str]:
    inversion = "RANDOM" if settings["-randinv"] else str(settings["-inv"]).upper()
    showing = settings["-show"] is not None
    files = {"Info": "-info", "Img": "-img", "Vec": "-vec", "BG ": "-bg"}
    return [
        *(f"{label} file name: {settings[flag] or '(NULL)'}" for label, flag in files.items()),
        f"Num: {settings['-num']}",
        f"BG color: {settings['-bgcolor']}",
        f"BG threshold: {settings['-bgthresh']}",
        f"Invert: {inversion}",
        f"Max intensity deviation: {settings['-maxidev']}",
        *(f"Max {axis} angle: {settings[f'-max{axis}angle']:g}" for axis in "xyz"),
        f"Show samples: {str(showing).upper()}",
        *([f"Scale: {settings['-show']:g}"] if showing else []),
        f"Width: {settings['-w']}",
        f"Height: {settings['-h']}",
        f"Max Scale: {settings['-maxscale']:g}",
        f"RNG Seed: {settings['-rngseed']}",
    ]


def _window(settings: Settings) -> Size:
    return settings["-w"], settings["-h"]


def _output(settings: Settings, flag: str) -> Path:
    path = Path(settings[flag])
    for other in sorted({"-img", "-bg", "-info"} & settings.given - {flag}):
        if Path(settings[other]).resolve() == path.resolve():
            raise OptionError(f"{flag} would overwrite {other} {path}. Give it another name.")
    check_writable(path)
    return path


def _copier(settings: Settings, progress: Progress) -> Copier:
    path, key, tolerance = settings["-img"], settings["-bgcolor"], settings["-bgthresh"]
    grey, alpha = read_grey(path), read_alpha(path)
    if alpha is not None and alpha.shape != grey.shape:  # EXIF has turned only one of them
        alpha = None
    cutout = Cutout(grey, alpha, key, tolerance)
    if cutout.is_empty:
        raise CascadeError(
            f"all of {path} is transparent, since grey levels within {tolerance} of {key} count "
            "as background. Set -bgcolor and -bgthresh to suit it; -bgthresh -1 keeps every level."
        )
    angles = settings["-maxxangle"], settings["-maxyangle"], settings["-maxzangle"]
    inverted = 0.5 if settings["-randinv"] else float(settings["-inv"])
    distortion = Distortion(angles, settings["-maxidev"], inverted)
    return Copier(cutout, distortion, _window(settings), settings["-rngseed"], Notices(progress))


def _store(samples: NDArray[np.uint8], vec: Path, settings: Settings, progress: Progress) -> None:
    write_vec(vec, samples)
    if settings["-show"] is not None:
        show(samples, settings["-show"] or SHOW_SCALE, vec, progress)


def _distort(settings: Settings, log: Log, progress: Progress) -> None:
    settings.warn_unused(("-info", "-maxscale"), "-img with -vec writes only samples", progress)
    n_bytes = settings["-num"] * (2 * settings["-w"] * settings["-h"] + 1)
    if n_bytes > MAX_VEC_BYTES:
        raise OptionError(
            f"these samples would take {format_memory(n_bytes)}, past the limit of "
            f"{format_memory(MAX_VEC_BYTES)} for a .vec file. Lower -num, or -w and -h."
        )
    copier, vec = _copier(settings, progress), _output(settings, "-vec")
    log("Create training samples from single image applying distortions...")
    plain = min(max(settings["-bgcolor"], 0), 255)
    _store(copier.samples(settings["-num"], settings["-bg"], plain), vec, settings, progress)
    log("Done")


def _paste(settings: Settings, log: Log, progress: Progress) -> None:
    settings.warn_unused(("-show",), "the scenes are image files that any viewer opens", progress)
    if 0 <= settings["-maxscale"] < 1:
        raise OptionError("-maxscale must be at least 1, or negative to go by the background")
    copier, info = _copier(settings, progress), _output(settings, "-info")
    log("Create test samples from single image applying distortions...")
    made = copier.write_scenes(settings["-num"], settings["-bg"], info, settings["-maxscale"])
    _warn_if_fewer(made, f"{settings['-bg']} names {count(made, 'image')}", settings, progress)
    log("Done")


def _cut(settings: Settings, log: Log, progress: Progress) -> None:
    settings.warn_unused(_DISTORTING, "boxes from -info are not distorted", progress)
    vec = _output(settings, "-vec")
    log("Create training samples from images collection...")
    info, notices = Path(settings["-info"]), Notices(progress)
    samples = cut_boxes(info, _window(settings), settings["-num"], notices)
    _warn_if_fewer(len(samples), f"{info} gives {count(len(samples), 'box')}", settings, progress)
    _store(samples, vec, settings, progress)
    log(f"Done. Created {len(samples)} samples")


def _warn_if_fewer(made: int, cause: str, settings: Settings, progress: Progress) -> None:
    if "-num" in settings.given and made < settings["-num"]:
        progress(Warn(f"-num is {settings['-num']:,}, but {cause}, each good for one sample."))


def _view(settings: Settings, log: Log, progress: Progress) -> None:
    settings.warn_unused((*_DISTORTING, "-num"), "-vec alone only shows samples", progress)
    log("View samples from vec file (press ESC to exit)...")
    size = _window(settings) if {"-w", "-h"} & settings.given else None
    samples = read_vec(settings["-vec"], size, progress)
    show(samples, settings["-show"] or SHOW_SCALE, Path(settings["-vec"]), progress)
    log("Done")
