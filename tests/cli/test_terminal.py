import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from cascade.cli.main import main

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tr", ["train", "traincascade"]),
        ("train --num", ["--num-pos", "--num-neg"]),
        ("train --config f", ["fast"]),
        ("train --feature ", ["lbp", "haar"]),
        ("traincascade -numP", ["-numPos"]),
        ("createsamples -img a.png -ve", ["-vec"]),
        *(
            (f"{start} my", ["a file"])
            for start in (
                *("train --pos", "train --neg", "train -o", "train --config", "check --pos"),
                *("detect", "detect -m", "eval --truth", "export", "traincascade -vec"),
            )
        ),
    ],
)
def test_completion(line, expected):
    *words, begun = line.split(" ")
    items = ShellComplete(main, {}, "cascade", "").get_completions(words, begun)
    assert ["a file" if item.type == "file" else item.value for item in items] == expected


def test_bars_fit_a_narrow_terminal(tmp_path):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 32))
    at_once = (
        "import cascade.cli.console as c, cascade.cli.main as m; c.BAR_DELAY_SECONDS = 0; m.run()"
    )
    flags = [
        "--pos",
        SAMPLES / "pos",
        "--neg",
        SAMPLES / "neg",
        "--config",
        "fast",
        "--stages",
        "2",
    ]
    command = [sys.executable, "-c", at_once, "train", *flags]
    shown = b""
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    bars = [bar for line in shown.decode().split("\r\n") for bar in line.split("\r")[:-1]]
    assert any(bar.startswith("Stage 2") and "%" in bar for bar in bars)
    assert max(map(len, bars)) < 32


def test_a_log_file_gets_whole_lines(run, monkeypatch):
    monkeypatch.setattr("cascade.cli.console.BAR_DELAY_SECONDS", 0)
    inputs = ["--pos", SAMPLES / "pos", "--neg", SAMPLES / "neg"]
    log = run("train", *inputs, "--config", "fast", "--stages", "2").stderr
    assert "Hit rate" in log
    assert "\r" not in log
