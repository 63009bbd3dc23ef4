"""Runs the `sh` and `python` examples of the README and the manual, and follows their links."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import cascade

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable]}


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def model():
    return cascade.train(
        ROOT / "samples/pos", ROOT / "samples/neg", config="fast", progress=lambda _: None
    )


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, model, tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    model.save(tmp_path / "cascade.xml")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in examples(page):
        (tmp_path / "example").write_text(code)
        result = subprocess.run(
            [*INTERPRETERS[language], "example"],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"


@pytest.mark.slow
def test_the_demo_counts_what_the_readme_says():
    coins = cascade.train(ROOT / "samples/coins", progress=lambda _: None)
    found = cascade.Detector(coins).detect(ROOT / "samples/coins.jpg")
    assert sorted(found.labels) == ["gold"] + ["silver"] * 6


def test_the_readme_lists_every_dependency_but_opencv():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = {re.match(r"[\w-]+", each)[0] for each in required if not each.startswith("opencv")}
    assert set(re.search(r"after `pip install ([^`]+)`", PAGES[0].read_text())[1].split()) == names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
