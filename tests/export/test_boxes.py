"""The header and the module give exactly the boxes, scores and labels of `Detector`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data
from random_models import PICTURE_KINDS, generated_picture, random_model
from random_networks import proposed_face_model, random_refiner, refined_face_model
from runtimes import (
    BAD_ARGUMENT,
    BOARDS,
    FORMATS,
    NEEDS_COLOUR,
    SANITIZERS,
    SMALL_WORKSPACE,
    TOO_MANY_BOXES,
    TOO_MANY_HITS,
    Exported,
    Job,
    check,
    expected,
    need,
)

import cascade
from cascade.export.footprint import footprint_of, overhead_of
from cascade.export.tables import kind_of, tables_of
from cascade.model.load import BUNDLED
from cascade.model.value import Channel, Stage

PHOTO = np.ascontiguousarray(skimage.data.astronaut()[20:240:2, 100:360:2, ::-1])
ROOM = {"spare_bytes": 1 << 18}
FEW = {"threshold": 0, "stages": 4}


def on_the_threshold():
    """Sums that floats round up to the threshold, and that doubles leave below it."""
    model = random_model(5, "lbp", n_stages=1)
    a, b, *_ = model.stages[0].trees
    b = b._replace(nodes=(b.nodes[0]._replace(subset=2**160 - 1),), leaves=(-(2.0**-16), 0.0))
    return replace(model, stages=(Stage(1024.0, (a._replace(leaves=(1024.0, 1024.0)), b)),))


MODELS = [
    cascade.load(BUNDLED),
    replace(random_model(0, "lbp", n_stages=5), margin=(3, 1), threshold=2.5),
    replace(
        random_model(1, "lbp", (30, 13), 3, n_stages=5), sizes=((36, 14), (70, 40)), scene_side=90
    ),
    random_model(5, "lbp", (66, 60), 2),
    replace(random_model(3, "haar", n_stages=5), channel=Channel(-20, 9, 31, 77)),
    replace(random_model(4, "haar", (11, 27), 3, n_stages=5), margin=(1, 4)),
    on_the_threshold(),
    refined_face_model(classes=("a", "b", "c"), reach=9, support=128, **FEW),
    replace(refined_face_model(channels=1, **FEW), margin=(2, 2)),
    proposed_face_model(classes=("a", "b")),
    replace(proposed_face_model(channels=1, least=50), scene_side=200),
    # Layers with more inputs and outputs than a tile holds, odd ones, and rows that are no words.
    replace(
        proposed_face_model(shapes=((3, 2, 5), (3, 2, 70), (3, 2, 34), (1, 1, 16)), least=40),
        refiner=random_refiner(0, ((5, 3, 44), (4, 1, 36)), stages=0, taps=3, looks=1, threshold=0),
    ),
]


def make_jobs():
    random, jobs = np.random.default_rng(0), []
    for model in range(len(MODELS)):
        for kind in PICTURE_KINDS[:5]:
            image = generated_picture(random, *random.integers(66, 100, 2), kind)
            if MODELS[model].needs_colour:
                image = np.dstack([image, image[::-1], image])
            jobs.append(
                Job(model, image, {"scale_factor": float(random.uniform(1.1, 1.5))}, **ROOM)
            )
        jobs += [
            Job(model, PHOTO, **ROOM),
            Job(
                model,
                PHOTO,
                {"min_size": (50, 50), "threshold": 0, "keep_parts": True},
                "rgb",
                **ROOM,
            ),
            Job(model, PHOTO, {"max_size": (28, 28), "scale_factor": 1.3}, **ROOM),
            Job(model, PHOTO, {"min_size": (900, 80), "threshold": 0.25}, **ROOM),
            Job(model, PHOTO[: MODELS[model].height, : MODELS[model].width], {"threshold": 0}),
            Job(model, PHOTO[:1, :1]),
        ]
    return jobs


def in_every_format():
    options = {"min_size": (40, 40)}
    models = (0, 4, 7, 8, 9, 10)
    jobs = [Job(m, PHOTO, options, name, 5) for m in models for name in list(FORMATS)[1:]]
    return [*jobs, Job(0, cv2.cvtColor(PHOTO, cv2.COLOR_BGR2GRAY), options, padding=3)]


JOBS = make_jobs()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return Exported(MODELS, tmp_path_factory.mktemp("exported"))


@pytest.fixture(scope="module")
def wanted():
    return [expected(MODELS, job) for job in JOBS]


@pytest.fixture(scope="module")
def sanitized(exported):
    return exported.native("gcc", "-std=c99", "-O1", *SANITIZERS)


def assert_same(results, wanted):
    assert all(result.count >= 0 for result in results)
    for number, (result, boxes) in enumerate(zip(results, wanted, strict=True)):
        assert result.boxes == boxes, f"job {number}"


def test_the_jobs_reach_every_kind_of_model(wanted):
    assert {kind_of(model) for model in MODELS} == {"lbp", "wide_lbp", "haar"}
    assert {job.model for job, boxes in zip(JOBS, wanted, strict=True) if boxes} == {
        *range(len(MODELS))
    }
    assert len({box[5] for boxes in wanted for box in boxes}) > 2


def test_gcc_with_sanitizers(sanitized, wanted):
    assert_same(sanitized(JOBS), wanted)


@pytest.mark.parametrize(
    "command",
    [
        "clang -std=c99 -DCASCADE_NO_VECTORS " + " ".join(SANITIZERS),
        pytest.param("clang -std=c99 -O2 " + " ".join(SANITIZERS), marks=pytest.mark.slow),
        pytest.param("gcc -O3 -march=native", marks=pytest.mark.slow),  # it may fuse products
        pytest.param("clang++ -xc++ -O2 -march=native", marks=pytest.mark.slow),
        pytest.param("g++ -std=c++11 -O2 -DCASCADE_NO_VECTORS", marks=pytest.mark.slow),
    ],
)
def test_other_compilers(exported, wanted, command):
    assert_same(exported.native(*command.split())(JOBS), wanted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "level"), [*((name, "-Os") for name in BOARDS), ("Cortex-M4", "-O0")]
)
def test_a_microcontroller(exported, wanted, board, level):
    more = in_every_format()
    results = exported.board(board, level)(JOBS + more)
    assert_same(results, wanted + [expected(MODELS, job) for job in more])
    if (board, level) == ("Cortex-M4", "-Os"):
        for number, model in enumerate(MODELS):
            own = (one for one, job in zip(results, JOBS, strict=False) if job.model == number)
            assert 0.5 < max(one.stack for one in own) / overhead_of(model).stack <= 1


@pytest.mark.slow
def test_the_vectors_of_a_64_bit_arm(exported, wanted):
    need("qemu-aarch64")
    run = exported.native("aarch64-linux-gnu-gcc", "-O2", "-static", emulator=["qemu-aarch64"])
    assert_same(run(JOBS), wanted)


def test_node(exported, wanted):
    assert_same(exported.node()(JOBS), wanted)


def test_chromium(exported, wanted, open_page):
    (exported.folder / "index.html").write_text("<!doctype html>")
    assert_same(exported.browser(open_page(exported.folder / "index.html"))(JOBS), wanted)


def test_every_pixel_format_and_a_stride(sanitized):
    jobs = in_every_format()
    assert_same(sanitized(jobs), [expected(MODELS, job) for job in jobs])


def test_hits_that_overflow_the_workspace_are_found_by_scanning_again(sanitized):
    flat = np.full((80, 90), 90, np.uint8)  # on which all hits tie
    jobs = [Job(6, PHOTO[:80, :90]), Job(6, flat)]
    for job in jobs:
        hits = cascade.Detector(MODELS[6], merge="none").detect(job.image).boxes
        assert len(hits) > 3 * (256 + job.image.shape[0] * job.image.shape[1] // 256)
    assert_same(sanitized(jobs), [expected(MODELS, job) for job in jobs])


def test_what_does_not_fit_is_an_error(sanitized):
    jobs = {
        SMALL_WORKSPACE: Job(0, PHOTO, spare_bytes=-1),
        TOO_MANY_HITS: Job(6, np.full((200, 200), 90, np.uint8)),
        TOO_MANY_BOXES: Job(1, PHOTO, max_boxes=2),
    }
    results = sanitized(list(jobs.values()))
    assert [result.count for result in results] == list(jobs)
    assert results[-1].boxes == expected(MODELS, Job(1, PHOTO))[:2]


def test_candidates_that_overflow_the_workspace_are_an_error(tmp_path):
    exported = Exported([proposed_face_model(least=20, least_odds=-9000)], tmp_path)
    job = Job(0, np.tile(PHOTO, (2, 2, 1)))
    tight, roomy = exported.native("gcc", "-O1")([job, job._replace(**ROOM)])
    assert tight.count == TOO_MANY_HITS and roomy.boxes == expected(exported.models, job)


def test_a_model_of_colours_says_so_when_it_is_given_grey(sanitized, exported):
    grey = PHOTO[..., 0].copy()
    counts = [result.count for result in sanitized([Job(m, grey, **ROOM) for m in (4, 7, 9, 10)])]
    assert counts[:3] == [NEEDS_COLOUR] * 3 and counts[3] >= 0
    cascade.export(MODELS[9], exported.folder / "colours.mjs")
    script = "import {detect} from './colours.mjs'; console.warn = console.log;"
    script += (
        "for (const n of [1, 4]) detect({data: new Uint8Array(900 * n), width: 30, height: 30})"
    )
    said = check("node", "--input-type=module", "-e", script, folder=exported.folder)
    assert said.count("grey image") == 1
    assert_same(exported.node()([Job(9, grey)]), [expected(MODELS, Job(9, grey))])


def test_bad_arguments_are_an_error(sanitized):
    options = [
        *({"scale_factor": factor} for factor in (1, -2, 1.00001, float("nan"))),
        {"threshold": float("nan")},
        {"min_size": (-1, 5)},
    ]
    jobs = [Job(0, PHOTO, one) for one in options]
    jobs += [Job(0, PHOTO, padding=-1), Job(0, np.zeros((1, 16385), np.uint8))]
    jobs += [Job(0, PHOTO, format="rgb565", padding=-1), Job(0, PHOTO[:, 1:], format="yuyv")]
    assert {result.count for result in sanitized(jobs)} == {BAD_ARGUMENT}


def test_extreme_arguments_are_taken(sanitized):
    huge = 2**31 - 1
    options = [{"scale_factor": 1e300}, {"min_size": (huge, huge)}, {"max_size": (huge, huge)}]
    assert all(result.count >= 0 for result in sanitized([Job(1, PHOTO, one) for one in options]))


def test_the_printed_workspace_is_enough_and_not_far_over(sanitized):
    sizes = [(320, 240), (640, 480), (96, 96)]
    jobs = [
        Job(m, np.zeros((*s[::-1], 3), np.uint8), spare_bytes=-1)
        for m in range(len(MODELS))
        for s in sizes
    ]
    for job, result in zip(jobs, sanitized(jobs), strict=True):
        model, frame = MODELS[job.model], job.image.shape[1::-1]
        printed = footprint_of(model, tables_of(model), frame).workspace
        assert 0 <= printed - result.workspace < 1024, (job.model, frame)
