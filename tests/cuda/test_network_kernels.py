"""The proposer and the refiner on a GPU give the CPU's boxes, scores and classes."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from host_launcher import HostTensor
from random_models import generated_picture, random_model
from random_networks import proposed_face_model, random_refiner

import cascade
from cascade.backends.cuda import tensors
from cascade.backends.cuda.backend import CudaBackend
from cascade.model.value import Channel

ODD_SHAPES = ((5, 3, 7), (2, 1, 10), (3, 2, 5))
STUMPS = random_model(0, "lbp")
MODELS = {
    "proposer": proposed_face_model(),
    "classes": proposed_face_model(("a", "b", "c"), least=12),
    "grey": proposed_face_model(channels=1),
    "odd shapes": proposed_face_model(shapes=ODD_SHAPES),
    "stumps": replace(STUMPS, refiner=random_refiner(0, reach=5, support=128)),
    "stumps on a channel": replace(
        STUMPS, channel=Channel(-20, 9, 30, 70), refiner=random_refiner(1, ODD_SHAPES, 23)
    ),
}


def picture(width, height, seed=0):
    random, kinds = np.random.default_rng(seed), ("noise", "smooth", "blocks")
    return np.dstack([generated_picture(random, width, height, kind) for kind in kinds])


def plain(results):
    return [(each.boxes.tolist(), each.scores.tolist(), each.labels) for each in results]


def on_the_cpu(model, images, **options):
    return plain(cascade.Detector(model, "cpu", threshold=0, **options).detect_many(images))


@pytest.mark.filterwarnings("ignore::cascade.CascadeWarning")
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_batch_of_unlike_frames(gpu, model, monkeypatch):
    monkeypatch.setattr(CudaBackend, "batch_pixels", 14_000)
    images = [picture(90, 70), picture(3, 2), picture(61, 83, 1), picture(50, 40)[..., 0]]
    images.append(picture(80, 60, 2)[:, ::-1])
    expected = on_the_cpu(model, images)
    assert sum(len(boxes) for boxes, *_ in expected) > 5
    assert plain(cascade.Detector(model, "cuda", threshold=0).detect_many(images)) == expected


def test_frames_without_candidates(gpu):
    model = proposed_face_model(least_odds=16 * 1024)
    assert plain([cascade.Detector(model, "cuda").detect(picture(40, 40))]) == [([], [], None)]


def test_more_candidates_than_a_block_has_threads(gpu):
    model, image = proposed_face_model(least=20, largest=30, least_odds=-16_000), picture(230, 160)
    expected = on_the_cpu(model, [image], nms_iou=0.9)
    found = cascade.Detector(model, "cuda", threshold=0, nms_iou=0.9).detect(image)
    assert len(found) > 128 and plain([found]) == expected


@pytest.mark.parametrize("options", [{}, {"device": "cuda", "enlarge": 1.5}])
@pytest.mark.parametrize("name", ["classes", "stumps on a channel"])
def test_a_tensor_stays_on_its_gpu(gpu, request, monkeypatch, name, options):
    image = picture(70, 50)
    if "host_gpu" in request.fixturenames:
        tensor = HostTensor(image)
    else:
        tensor = pytest.importorskip("torch").tensor(image).cuda()
    monkeypatch.setattr(tensors, "downloaded", None)
    expected = on_the_cpu(MODELS[name], [image], enlarge=options.get("enlarge", 1))
    found = cascade.Detector(MODELS[name], threshold=0, **options).detect(tensor)
    assert len(found) and plain([found]) == expected


def test_a_detector_pickles(gpu):
    detector = pickle.loads(pickle.dumps(cascade.Detector(MODELS["proposer"], "cuda", threshold=0)))
    images = [picture(60, 50)]
    assert detector.device == "cuda:0"
    assert plain(detector.detect_many(images)) == on_the_cpu(MODELS["proposer"], images)


@pytest.mark.gpu
def test_networks_at_scale(real_gpu):
    model, images = proposed_face_model(least_odds=-2000), [picture(1920, 1080)] * 3
    found = cascade.Detector(model, "cuda", threshold=0).detect_many(images)
    assert plain(found) == on_the_cpu(model, images)
