"""What only Windows has: drives, files that cannot be replaced while they are open, its console."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import drawn
import numpy as np
import pytest
from discs import write_discs

import cascade
from cascade.labelling.labels import Labels
from cascade.labelling.record import Record, Region
from cascade.labelling.sources import gather
from cascade.media.video import VideoWriter
from cascade.model.load import BUNDLED
from cascade.progress import ignore

pytestmark = pytest.mark.skipif(os.name != "nt", reason="runs in `make test-windows`")

SAMPLES = Path(__file__).parents[2] / "samples"
COMMAND = Path(sysconfig.get_path("scripts"), "cascade.exe")


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path):
    model, path = cascade.load(BUNDLED), tmp_path / "a.xml"
    path.touch()
    threading.Timer(0.2, path.open("rb").close).start()
    model.save(path)
    assert cascade.load(path) == model


def test_an_output_that_stays_open_is_refused_before_the_work(tmp_path):
    events, path = [], Path(shutil.copy(BUNDLED, tmp_path))
    with path.open("rb"), pytest.raises(cascade.CascadeError, match="open in another program"):
        cascade.train(*drawn.task(), output=path, progress=events.append, **drawn.QUICK)
    assert not events


def test_a_file_that_is_opened_during_the_work_is_kept_and_so_is_the_new_one(tmp_path):
    path, model = tmp_path / "a.mp4", cascade.load(BUNDLED)
    video = VideoWriter(path, 10, (32, 32))
    video.add(np.zeros((32, 32, 3), np.uint8))
    for finish, read in (video.finish, cascade.frames), (lambda: model.save(path), cascade.load):
        with path.open("wb"), pytest.raises(cascade.CascadeError, match="Close it") as caught:
            finish()
        new = str(caught.value).partition("The new file is ")[2].removesuffix(".")
        assert path.stat().st_size == 0
        assert read(shutil.move(new, tmp_path / f"{read.__name__}.mp4"))


def test_the_command_expands_wildcards_since_the_shell_does_not(tmp_path):
    for name in "a.jpg", "b.JPG":
        shutil.copy(SAMPLES / "test.jpg", tmp_path / name)
    lines = subprocess.check_output([COMMAND, "detect", "*.jpg", "--json"], cwd=tmp_path)
    assert [json.loads(line)["image"] for line in lines.splitlines()] == ["a.jpg", "b.JPG"]


def test_labels_may_lie_on_another_drive_than_their_pictures(tmp_path):
    if SAMPLES.drive == tmp_path.drive:
        pytest.skip("needs the project and the temporary folder on two drives")
    labels = Labels(tmp_path / "labels.json")
    (picture,) = gather([str(SAMPLES / "test.jpg")], labels, ignore).names
    labels.class_index("")
    labels.update({picture: Record("done", (Region((177, 66, 100, 110)),), (512, 512))})
    assert cascade.evaluate(BUNDLED, labels.path).average_precision == 1


def test_one_picture_under_two_spellings_is_one_picture(tmp_path):
    write_discs(tmp_path / "Photos", 2)
    labels = Labels(tmp_path / "labels.json")
    spellings = [str(tmp_path / "Photos"), str(tmp_path / "photos").lower().replace("\\", "/")]
    assert len(gather(spellings, labels, ignore).names) == 2


def in_console(folder, *arguments, key="", after=""):
    """The exit status and the screen of a command in a console that is 60 columns wide."""
    script = Path(__file__).with_name("windows") / "console.py"
    result = subprocess.run(
        [sys.executable, script, key, after, *arguments],
        cwd=folder,
        capture_output=True,
        creationflags=subprocess.CREATE_NO_WINDOW,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_console_shows_other_scripts(tmp_path):
    shutil.copy(SAMPLES / "test.jpg", tmp_path / "Фото.jpg")
    (tmp_path / "Ελ.jpg").write_text("no picture")
    shown = in_console(tmp_path, COMMAND, "detect", ".")
    assert "Фото.jpg" in shown["screen"] and "Ελ.jpg" in shown["screen"]


def test_an_interrupt_leaves_a_model_and_says_how_to_resume(tmp_path):
    inputs = ["--pos", SAMPLES / "pos", "--neg", SAMPLES / "neg"]
    shown = in_console(tmp_path, COMMAND, "train", *inputs, key="CTRL_C_EVENT", after=r"(?m)^ +2 ")
    assert shown["status"] == 130
    assert "--resume" in shown["screen"] and "Traceback" not in shown["screen"]
    assert cascade.load(tmp_path / "cascade.partial.xml").stages


def test_ctrl_break_interrupts_as_ctrl_c_does():
    """Wine's console cannot press that key, so the program raises its signal."""
    program = """if True:
        import signal
        from cascade.cli import failure, process
        process.set_up()
        with failure.exit_on_failure():
            signal.raise_signal(signal.SIGBREAK)
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 130


def test_a_bar_fills_the_consoles_width(tmp_path):
    program = """if True:
        from cascade.cli import console, process
        from cascade.progress import Step
        process.set_up()
        console.BAR_DELAY_SECONDS = 0
        with console.Console() as show:
            show(Step("A long label for a step", 1, 2))
            print(flush=True)
    """
    screen = in_console(tmp_path, sys.executable, "-c", program)["screen"]
    bar = screen[:60].rstrip()  # the first row
    assert "50%" in bar and "1/2" in bar and 57 <= len(bar) < 60
