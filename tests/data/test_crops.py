"""The window, the crops, the backgrounds' cache, and copies of a single picture."""

import cv2
import numpy as np
import pytest
from labelled_data import Prepared, assert_refused, noise, save, save_images, write_info

from cascade.data import listed
from cascade.data.crops import cut_crop, framed, patches
from cascade.data.value import Crop
from cascade.data.window import choose_window
from cascade.errors import CascadeError


@pytest.mark.parametrize(
    ("sizes", "window"),
    [
        ([(36, 36)], (24, 24)),
        ([(100, 40), (50, 20), (90, 90)], (38, 15)),
        ([(19, 19), (19, 19), (99, 99)], (19, 19)),
        ([(40, 80), (80, 40)], (24, 24)),
        ([(3000, 30)], (240, 6)),
    ],
)
def test_the_window_has_the_median_shape_and_fits_the_crops(sizes, window):
    assert choose_window(sizes) == window


def test_windows_past_the_limits_are_refused():
    crops, neg = [noise(0, (30, 30)), noise(1, (30, 30))], [noise(2)]
    assert_refused(["limit of 1024", "try 28x21"], crops, neg, size=(4000, 3000))
    assert_refused(["2x9", "too small"], crops, neg, size=(2, 9))
    assert_refused(["4x4", "too small"], [noise(0, (4, 4)), noise(1, (4, 4))], neg)


def test_a_box_is_widened_with_its_surroundings(tmp_path):
    result = Prepared(write_info(tmp_path, {"a": [(50, 30, 10, 24)]}), size=(24, 24))
    assert np.array_equal(result.samples[0], noise(0)[30:54, 43:67])
    with_margin = patches(result.data.crops, (30, 28), (3, 2))
    assert np.array_equal(with_margin[0], noise(0)[28:56, 40:70])


def test_a_crop_is_stretched_and_its_margin_repeats_the_edge():
    crop = Crop("a", noise(0, (20, 10)), (0, 0, 20, 10), False, 0)
    assert framed(crop, (12, 12), (1, 1)) == (-2, -1, 24, 12)
    assert np.array_equal(
        patches([crop], (24, 12), (2, 1))[0], np.pad(crop.pixels, ((1,), (2,)), "edge")
    )


@pytest.mark.parametrize("in_scene", [True, False])
def test_large_objects_are_kept_small_and_look_the_same(in_scene):
    scene = cv2.resize(noise(0, (30, 30)), (3000, 3000), interpolation=cv2.INTER_CUBIC)
    crop = cut_crop("a", scene, (901, 1003, 1000, 1000), in_scene, (24, 24))
    assert crop.pixels.shape == (108, 108)
    direct = cv2.resize(scene[1003:2003, 901:1901], (24, 24), interpolation=cv2.INTER_AREA)
    assert np.abs(patches([crop], (24, 24))[0].astype(int) - direct).mean() < 1


def test_crops_of_one_picture_or_the_same_pixels_share_a_group(tmp_path):
    assert [crop.group for crop in Prepared(write_info(tmp_path)).data.crops] == [0, 0, 1, 2]
    crops = [noise(seed, (30, 30)) for seed in (0, 1, 0, 2)]
    assert [crop.group for crop in Prepared(crops, [noise(9)]).data.crops] == [0, 1, 0, 2]


def test_threads_and_memory_change_nothing(tmp_path):
    info, neg = write_info(tmp_path), save_images(tmp_path / "neg", "uvwxyz", seed=50)
    clean = Prepared(info, neg, threads=1)
    for threads, memory in [(1, 1), (3, 100_000), (8, None)]:
        Prepared(info, neg, threads=threads, memory=memory).assert_same(clean)


def test_fingerprints_follow_the_content(tmp_path):
    info, neg = write_info(tmp_path), save_images(tmp_path / "neg", "xy", seed=50)
    before = Prepared(info, neg).fingerprints
    changed = noise(50)
    changed[119, 159] ^= 1
    save(neg / "x.png", changed)
    after = Prepared(info, neg).fingerprints
    assert after["positives"] == before["positives"]
    assert after["backgrounds"] != before["backgrounds"]
    save(info, info.read_text().replace("10 20", "11 20"))
    assert Prepared(info, neg).fingerprints["positives"] != before["positives"]


def test_the_cache_keeps_what_fits_when_mining_goes_round(tmp_path, monkeypatch):
    decoded, read_grey = [], listed.read_grey
    monkeypatch.setattr(listed, "read_grey", lambda path: decoded.append(path) or read_grey(path))
    neg = save_images(tmp_path, "0123456789")
    backgrounds = Prepared([noise(n, (30, 30)) for n in (0, 1)], neg).data.backgrounds
    backgrounds.read(9)
    assert len(decoded) == 10
    backgrounds.limit_cache(7 * 160 * 120)
    for index in list(range(10)) * 5:
        assert np.array_equal(backgrounds.read(index), noise(index))
    assert len(decoded) == 10 + 5 * 3
    assert backgrounds.cached_bytes == 7 * 160 * 120
    save(neg / "9.png", noise(0, (50, 50)))
    with pytest.raises(CascadeError, match=r"9\.png has changed"):
        backgrounds.read(9)


def logo():
    """A white disc on a wider, transparent sheet whose hidden colour is white too."""
    pixels = np.full((200, 400, 4), 255, np.uint8)
    pixels[..., 3] = cv2.circle(np.zeros((200, 400), np.uint8), (120, 100), 80, 255, -1)
    return pixels


def test_one_picture_is_pasted_on_the_backgrounds_through_its_alpha(tmp_path):
    black = [np.zeros((90, 90), np.uint8)]
    result = Prepared(save(tmp_path / "logo.png", logo()), black)
    assert result.data.window == (24, 24)
    assert len({crop.group for crop in result.data.crops}) == 2000
    assert len({sample.tobytes() for sample in result.samples}) == 2000
    mean = result.samples.mean(axis=0)
    assert mean[[0, 0, -1, -1], [0, -1, 0, -1]].max() < 5
    assert mean[[2, 12, 21, 12], [12, 2, 12, 21]].min() > 200
    assert np.abs(mean - mean[::-1, ::-1]).max() < 10
    Prepared(logo(), black, threads=1).assert_same(result)
    assert Prepared(logo(), black, seed=1).content != result.content


def test_one_picture_needs_backgrounds_and_something_opaque():
    assert_refused(["--neg"], logo())
    assert_refused(["wholly transparent"], np.zeros((50, 50, 4), np.uint8), [noise(0)])
