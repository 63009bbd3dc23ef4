"""The scan on the device against the CPU's, which other tests hold against cv2."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data
from host_launcher import HostTensor
from random_models import generated_picture, random_model, single

import cascade
from cascade.backends.cpu.backend import CpuBackend
from cascade.backends.cuda import backend as cuda_backend
from cascade.backends.cuda.backend import CudaBackend
from cascade.backends.tiles import Tiles
from cascade.model.value import Stage


def picture(width, height, kind="smooth"):
    return generated_picture(np.random.default_rng(0), width, height, kind)


def face():
    return cv2.resize(skimage.data.astronaut()[30:230, 130:330, ::-1], (90, 80))


def assert_same_detections(model, image, least_hits=1, **options):
    for merge in ("none", "nms"):
        expected, found = (
            cascade.Detector(model, device, merge=merge, threshold=-1e9, **options).detect(image)
            for device in ("cpu", "cuda")
        )
        assert len(expected.boxes) >= (least_hits if merge == "none" else min(least_hits, 1))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    ("kind", "window", "depth", "tilted", "content"),
    [
        ("lbp", (24, 24), 1, False, "smooth"),
        ("lbp", (3, 3), 1, False, "blocks"),
        ("lbp", (31, 9), 3, False, "noise"),
        ("lbp", (70, 60), 2, False, "bright"),
        ("haar", (24, 24), 1, False, "faint"),
        ("haar", (4, 5), 1, True, "noise"),
        ("haar", (37, 14), 4, True, "smooth"),
    ],
)
def test_generated_models_give_the_hits_and_kept_boxes_of_the_cpu(
    gpu, kind, window, depth, tilted, content
):
    model = random_model(1, kind, window, depth, tilted)
    image = picture(window[0] + 135, window[1] + 14, content)
    assert_same_detections(model, image, least_hits=20, scale_factor=1.45)


def test_a_stock_lbp_cascade_finds_the_same_face(gpu, stock):
    assert_same_detections(stock / "lbpcascades" / "lbpcascade_frontalface.xml", face(), 3)


@pytest.mark.parametrize("kind", ["lbp", "haar"])
def test_long_stages_with_few_survivors(gpu, kind):
    """A warp then shares the trees of one window."""
    model, image = random_model(3, kind, n_stages=30), picture(110, 70, "noise")
    trees = tuple(tree for stage in model.stages for tree in stage.trees)
    stages = (model.stages[0]._replace(threshold=-1e3),)  # so that cv2's rule skips nothing
    for chosen, n_passing in (trees[:40], 12), (trees[40:], 6):
        passing_all = replace(model, stages=(*stages, Stage(-1e3, chosen)))
        sums = (
            cascade.Detector(passing_all, "cpu", merge="none", scale_factor=1.5)
            .detect(image)
            .scores
        )
        stages += (Stage(single(np.sort(sums)[-n_passing]), chosen),)
    assert_same_detections(replace(model, stages=stages), image, least_hits=6, scale_factor=1.5)


@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2", "eye_tree_eyeglasses"])
def test_stock_haar_cascades_give_the_hits_of_the_cpu(gpu, stock, name):
    model = cascade.load(stock / "haarcascades" / f"haarcascade_{name}.xml")
    assert_same_detections(replace(model, stages=model.stages[:4]), face(), 10, scale_factor=1.3)
    if name == "frontalface_default":
        assert_same_detections(model, face(), scale_factor=1.2)


@pytest.mark.skipif(not hasattr(cv2, "CascadeClassifier"), reason="needs cv2.CascadeClassifier")
def test_the_classifier_equals_cv2(gpu, tmp_path):
    path = str(tmp_path / "model.xml")
    random_model(2, "haar", (20, 20), 2, True).save(path)
    found = cascade.CascadeClassifier(path, device="cuda").detectMultiScale(face(), 1.3, 0)
    expected = cv2.CascadeClassifier(path).detectMultiScale(face(), 1.3, 0)
    assert sorted(found.tolist()) == sorted(expected.tolist())


def test_images_in_which_nothing_is_found(gpu):
    model = random_model(0, "haar")
    assert_same_detections(model, picture(40, 40, "flat"), least_hits=0)
    with pytest.warns(cascade.CascadeWarning):
        assert_same_detections(model, picture(23, 40), least_hits=0)


def mining_tiles():
    tiles = [(0, 50, 40, 3, 1, 33, 5, 1), (1, 90, 20, 7, 2, 1, 1, 2), (1, 25, 30, 0, 0, 7, 9, 2)]
    return [picture(64, 51), picture(37, 45, "noise")], Tiles(tiles * 2)


def scan_on(backend, model, max_hits=10**6):
    images, tiles = mining_tiles()
    return backend.scanner(model).start_scan(
        list(map(backend.upload, images)), tiles, False, max_hits
    )()


def assert_same_scan(model):
    expected = scan_on(CpuBackend(), model)
    for ours, theirs in zip(scan_on(CudaBackend("cuda"), model), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    return len(expected.scores)


@pytest.mark.parametrize("n_stages", [0, 1, 2])
@pytest.mark.parametrize("kind", ["lbp", "haar"])
def test_tiles_of_several_images_in_several_batches(gpu, monkeypatch, kind, n_stages):
    monkeypatch.setattr(cuda_backend, "BATCH_POINTS", 1000)
    model = random_model(0, kind, (12, 10), tilted=True, n_stages=n_stages)
    n_hits = assert_same_scan(model)
    assert n_hits > 10
    assert scan_on(CudaBackend("cuda"), model, n_hits) is not None
    assert scan_on(CudaBackend("cuda"), model, n_hits - 1) is None


def test_a_full_device_gets_smaller_batches_and_then_an_error(counter):
    model, image = random_model(0, "lbp", (12, 10)), picture(200, 150)
    operations = [counter("operations").value]
    for room in 3_000_000, 10**9:
        counter("capacity").value = counter("used").value + room
        assert_same_detections(model, image, least_hits=10)
        operations.append(counter("operations").value)
    assert operations[1] - operations[0] > 1.5 * (operations[2] - operations[1])
    counter("capacity").value = counter("used").value
    with pytest.raises(cascade.CascadeError, match="ran out of memory"):
        assert_same_detections(model, picture(900, 700))


def test_frames_in_batches_give_the_boxes_of_single_ones(gpu, monkeypatch):
    def reusing_its_buffer():
        buffer = np.empty((40, 50), np.uint8)
        for frame in frames:
            buffer[:] = frame
            yield buffer

    monkeypatch.setattr(CudaBackend, "batch_pixels", 6000)
    model = random_model(0, "lbp")
    frames = [generated_picture(np.random.default_rng(i), 50, 40, "noise") for i in range(8)]
    found = cascade.Detector(model, "cuda", threshold=0).detect_many(reusing_its_buffer())
    expected = map(cascade.Detector(model, "cpu", threshold=0).detect, frames)
    assert [each.boxes.tolist() for each in found] == [each.boxes.tolist() for each in expected]


@pytest.mark.parametrize("options", [{}, {"device": "cpu"}, {"enlarge": 1.5}])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[..., :3], np.s_[..., 0], np.s_[::2, 5:, :1]])
def test_a_tensor_gives_the_boxes_of_its_array(gpu, request, view, options):
    whole = np.random.default_rng(0).integers(0, 256, (90, 60, 4), np.uint8)
    if "host_gpu" in request.fixturenames:
        tensor = HostTensor(whole[view])
    else:
        tensor = pytest.importorskip("torch").tensor(whole).cuda()[view]
    detector = cascade.Detector(random_model(0, "lbp"), threshold=0, **options)
    expected = detector.detect(whole[view])
    for found in detector.detect(tensor), *detector.detect_many([tensor, whole[view], tensor]):
        assert len(expected.boxes) and all(map(np.array_equal, found, expected))


def test_a_tensor_of_another_shape_or_type_is_refused(host_gpu):
    for wrong in np.zeros((3, 40, 50), np.uint8), np.zeros((40, 50), np.float32):
        with pytest.raises(cascade.CascadeError, match="must be uint8, of height x width"):
            cascade.Detector().detect(HostTensor(wrong))


def test_patches_are_cut_alike_in_every_orientation(gpu):
    images, tiles = mining_tiles()
    tiles.grid[:] = 1
    cuts = []
    for backend in CpuBackend(), CudaBackend("cuda"):
        source = backend.image_source(images.__getitem__, images[0].size)
        turned = ([source(0, orientation), source(1, orientation)] for orientation in range(16))
        cuts.append([backend.download(backend.cut(pair, tiles, (12, 10))) for pair in turned])
    np.testing.assert_array_equal(*cuts)


def test_backgrounds_stay_on_the_device_while_they_fit(gpu):
    reads = []
    source = CudaBackend("cuda").image_source(lambda i: reads.append(i) or picture(10, 10), 250)
    for index in [0, 1, 2] * 2:
        source(index, 0)
    assert reads == [0, 1, 2, 2]


def test_a_tile_outside_its_level_is_refused(gpu):
    backend = CudaBackend("cuda")
    images, tiles = mining_tiles()
    with pytest.raises(ValueError, match="outside its level"):
        backend.cut(list(map(backend.upload, images)), tiles, (40, 10))
    with pytest.raises(ValueError, match="no image"):
        backend.cut([backend.upload(images[0])], tiles, (12, 10))


def test_threads_share_a_detector(gpu):
    model = random_model(0, "lbp")
    images = [picture(40 + 3 * i, 40) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(cascade.Detector(model, "cuda", threshold=0).detect, images))
    for image, ours in zip(images, found, strict=True):
        expected = cascade.Detector(model, "cpu", threshold=0).detect(image)
        np.testing.assert_array_equal(ours.boxes, expected.boxes)


@pytest.mark.gpu
@pytest.mark.parametrize(("kind", "size"), [("lbp", (3840, 2160)), ("haar", (1920, 1080))])
def test_detection_at_scale(real_gpu, kind, size):
    model = random_model(0, kind, tilted=True, n_stages=10)
    assert_same_detections(model, picture(*size))
