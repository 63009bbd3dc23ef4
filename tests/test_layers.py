"""Imports point one way, and the light paths stay light."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASICS = {"addresses", "errors", "files", "progress", "threads", "units", "boxes", "prefetch"}
# Each part may import those of the layers before its own.
LAYERS = [
    BASICS,
    {"model", "_cpu", "_cuda", "configs"},
    {"backends", "media"},
    {"data", "detection"},
    {"evaluation", "tracking"},
    {"training", "export"},
    {"labelling"},
    {"legacy"},
    {"cli"},
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
SOURCES = [path for folder in ("cascade", "cli") for path in sorted((ROOT / folder).rglob("*.py"))]


def imported_by(source, package="cascade.cli"):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def faults(part, source, package="cascade"):
    for name in imported_by(source, package):
        top, other, *_ = [*name.split("."), ""]
        if top in ("click", "tqdm") and part != "cli":
            yield name
        elif top == "cascade" and other not in (part, "__version__"):
            allowed = RANK[other] < RANK[part] or {part, other} <= BASICS
            if not allowed:
                yield name


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "cascade" else ("cascade", *parts)).removesuffix(
        ".__init__"
    )


def import_graph(sources):
    """Each module with those of ours that it imports, at its top, in a function or for types."""
    graph = {}
    for name, (source, package) in sources.items():
        targets = set(imported_by(source, package))
        modules = {target if target in sources else target.rpartition(".")[0] for target in targets}
        graph[name] = (modules & sources.keys()) - {name, "cascade"}
    return graph


def test_no_modules_import_each_other_in_a_circle():
    sources = {
        module_name(path): (path.read_text(), module_name(path.with_name("__init__.py")))
        for path in SOURCES
    }
    graph = import_graph(sources)
    assert "cascade.cli.console" in graph["cascade.cli.train"]
    graphlib.TopologicalSorter(graph).prepare()


def test_a_circle_through_a_function_is_noticed():
    sources = {"p.a": ("from p.b import f", "p"), "p.b": ("def f():\n from . import a", "p")}
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(sources)).prepare()


def test_the_stumps_training_imports_no_device():
    devices = ("cascade._cpu", "cascade._cuda", "cascade.backends.cpu", "cascade.backends.cuda")
    found = [
        (path.name, name)
        for path in (ROOT / "cascade/training").rglob("*.py")
        for name in imported_by(path.read_text())
        if name.startswith(devices) and path.name != "descent.py"  # networks train on the CPU
    ]
    assert found == []


def test_imports_point_one_way():
    found = {}
    for path in SOURCES:
        part = path.relative_to(ROOT).with_suffix("").parts[path.is_relative_to(ROOT / "cascade")]
        if not part.startswith("__") and (
            wrong := list(
                faults(part, path.read_text(), module_name(path.with_name("__init__.py")))
            )
        ):
            found[str(path)] = wrong
    assert found == {}


@pytest.mark.parametrize(
    "source",
    ["from cascade.training import loop", "import click", "def f():\n from cascade import cli"],
)
def test_a_wrong_import_is_noticed(source):
    assert list(faults("detection", source))


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "cv2"}),
        (["train", "--help"], {"numpy", "cv2"}),
        (
            ["detect", ROOT / "samples/test.jpg"],
            {
                "torch",
                "yaml",
                "tqdm",
                "cascade.training",
                "cascade.backends.cuda",
                "cascade.backends.trial",
            },
        ),
        (
            [
                "train",
                "--pos",
                ROOT / "samples/pos",
                "--neg",
                ROOT / "samples/neg",
                "--stages",
                "1",
            ],
            {"torch"},
        ),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "cascade", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in loaded
    assert not loaded & unwanted
