"""Times calls, and runs our command and opencv_traincascade as whole processes."""

import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sets import DataSet

import cascade
from cascade.media.images import read_grey

CASCADE = [str(Path(sys.executable).with_name("cascade"))]


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Trained(NamedTuple):
    run: Finished
    model: Path
    acceptance: float  # the last that the trainer measured
    flags: tuple[object, ...] = ()  # of opencv_traincascade

    def __str__(self) -> str:
        stages = cascade.load(self.model).stages
        stumps = sum(len(stage.trees) for stage in stages)
        size = f"{len(stages)} stages, {stumps} stumps"
        return f"{size}, acceptance {self.acceptance:.1e}, {self.run.megabytes:.0f} MB"


def in_turns(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each call's median time. They take turns, so that a slow spell of the machine hits all."""
    times = np.empty((rounds, len(calls)))
    for turn, which in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[which]()
        times[turn, which] = time.perf_counter() - began
    return np.median(times, axis=0).tolist()


def run(command: list[object], folder: Path | None = None) -> Finished:
    began = time.perf_counter()
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.communicate()[0]
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{output[-2000:]}")
    return Finished(time.perf_counter() - began, 0, output)


def run_with_memory(command: list[object], folder: Path) -> Finished:
    """A small parent reads the peak, since a child starts out with its parent's."""
    parent = (
        "import os, sys, time; t = time.perf_counter();"
        "_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0);"
        "print(time.perf_counter() - t, usage.ru_maxrss); sys.exit(status != 0)"
    )
    output = run([sys.executable, "-S", "-c", parent, *command], folder).output
    seconds, peak = output.split()[-2:]
    return Finished(
        float(seconds), int(peak) / (1 << 20 if sys.platform == "darwin" else 1 << 10), output
    )


def train_ours(data: DataSet, work: Path, flags: list[object]) -> Trained:
    work.mkdir(parents=True, exist_ok=True)
    inputs: list[object] = []
    for flag, files in (("--pos", data.positives), ("--neg", data.backgrounds)):
        folders = sorted({path.parent for path in files})
        if sum(len(list(folder.iterdir())) for folder in folders) != len(files):
            folders = [work / f"{flag[2:]}.txt"]
            folders[0].write_text("".join(f"{path}\n" for path in files))
        inputs += [word for folder in folders for word in (flag, folder)]
    finished = run_with_memory([*CASCADE, "train", *inputs, *flags], work)
    acceptance = re.findall(r"(\d\.\d\de[-+]\d\d)(?: +\d|, has)", finished.output)[-1]
    return Trained(finished, work / "cascade.xml", float(acceptance))


def train_peer(
    data: DataSet,
    work: Path,
    feature: str,
    mode: str,
    samples: tuple[int, int],
    stages: int,
    threads: int,
) -> Trained:
    """At 24x24. Making the .vec file is not timed."""
    programs = Path(os.environ["PEER_BIN"]).resolve()
    work.mkdir(parents=True)
    (work / "pos").symlink_to(data.positives[0].parent)
    boxes = [
        "pos/{} 1 0 0 {} {}".format(path.name, *read_grey(path).shape[::-1])
        for path in data.positives
    ]
    # It takes samples in the order of its lists, and unshuffled ones would make its model worse.
    for name, lines in (("pos.txt", boxes), ("neg.txt", [str(path) for path in data.backgrounds])):
        _write_shuffled(work / name, lines, 0)
    run(
        [
            programs / "opencv_createsamples",
            "-info",
            "pos.txt",
            "-vec",
            "pos.vec",
            "-num",
            len(boxes),
        ],
        work,
    )
    flags = {
        "-vec": "pos.vec",
        "-bg": "neg.txt",
        "-featureType": feature.upper(),
        "-mode": mode or "BASIC",
        "-numPos": samples[0],
        "-numNeg": samples[1],
        "-numStages": stages,
        "-numThreads": threads,
        "-precalcValBufSize": 4096,
        "-precalcIdxBufSize": 4096,
    }
    words = tuple(word for pair in flags.items() for word in pair)
    return _traincascade(programs, words, work, work)


def train_stand_in(peer: Trained, seed: int) -> Trained:
    """With the peer's flags and files. It has no seed, so `seed` orders the backgrounds."""
    work = peer.model.parent
    _write_shuffled(work / "neg.txt", sorted((work / "neg.txt").read_text().splitlines()), seed)
    return _traincascade(Path(sys.executable).parent, peer.flags, work, work / f"stand-in{seed}")


def _write_shuffled(path: Path, lines: list[str], seed: int) -> None:
    random.Random(seed).shuffle(lines)
    path.write_text("\n".join(lines) + "\n")


def _traincascade(programs: Path, flags: tuple[object, ...], work: Path, output: Path) -> Trained:
    finished = run_with_memory([programs / "opencv_traincascade", "-data", output, *flags], work)
    acceptance = re.findall(r"acceptanceRatio +[1-9]\d* : (\S+)", finished.output)[-1]
    return Trained(finished, output / "cascade.xml", float(acceptance), flags)
