from concurrent.futures import ThreadPoolExecutor

import drawn
import numpy as np
import pytest

from cascade.backends.cpu.backend import CpuBackend
from cascade.data.backgrounds import Backgrounds
from cascade.data.inputs import read_inputs
from cascade.model.value import Cascade
from cascade.training.mining.harvest import Harvester
from cascade.training.mining.miner import Miner, MiningState
from cascade.training.mining.tiles import choose_tiles, levels_of

WINDOW = (24, 24)


def mine(model, images, wanted, avoid=None, state=None):
    backgrounds = Backgrounds(read_inputs(drawn.task()[0][:2], images, size=WINDOW).mined, 1 << 30)
    if avoid:
        backgrounds.avoid = [np.array([avoid])] * len(images)
    backend = CpuBackend(1)
    with ThreadPoolExecutor(1) as readers:
        harvester = Harvester(
            backend, backend.image_source(backgrounds.read, 0), WINDOW, 1 << 20, readers, 1
        )
        miner = Miner(backgrounds, WINDOW, harvester, 0)
        return miner.top_up(
            state or MiningState.fresh(WINDOW), backend.scanner(model), wanted, 6, 0, lambda _: None
        )


def test_negatives_pass_the_model_and_measure_its_acceptance(train):
    model, images = train(stages=2), drawn.task(5)[1]
    mined = mine(model, images, 1500)
    assert len(np.unique(mined.pool, axis=0)) == 1500
    assert (CpuBackend(1).scanner(model).classify(mined.pool).stages_passed == 2).all()
    any_windows = mine(Cascade("lbp", *WINDOW, ()), images, 20000).pool
    assert mined.acceptance == pytest.approx(
        (CpuBackend(1).scanner(model).classify(any_windows).stages_passed == 2).mean(), rel=0.25
    )


@pytest.mark.parametrize("passes_used", range(8))
def test_labelled_boxes_give_no_negatives(passes_used):
    images = [image // 4 for image in drawn.task()[1]]
    for image in images:
        image[10:70, 20:80] = 255
    state = MiningState.fresh(WINDOW)._replace(passes_used=passes_used)
    pool = mine(Cascade("lbp", *WINDOW, ()), images, 2000, (20, 10, 60, 60), state).pool
    assert 0.15 < (pool > 200).mean(axis=(1, 2)).max() < 0.3


def test_no_image_fills_the_pool():
    random = np.random.default_rng(0)
    dark, bright = (
        drawn.background(random, 900, 900) // 4,
        [image | 128 for image in drawn.task()[1]],
    )
    pool = mine(Cascade("lbp", *WINDOW, ()), [dark, *bright], 1000).pool
    assert 0.05 < (pool.min(axis=(1, 2)) >= 128).mean() < 0.5


@pytest.mark.parametrize("tile_windows", [1, 7, 300, 1e9])
def test_a_whole_pass_covers_every_window_once(tile_windows):
    random = np.random.default_rng(0)
    levels = levels_of(np.array([[24, 24], [90, 61]]), WINDOW, random)
    windows = [
        (image, width, height, x + i * step, y + j * step)
        for image, width, height, x, y, columns, rows, step in choose_tiles(
            levels, 1, tile_windows, random
        ).records.tolist()
        for i in range(columns)
        for j in range(rows)
    ]
    assert len(windows) == len(set(windows)) == levels.windows > 1000
