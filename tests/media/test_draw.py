"""A drawing tells classes and tracks apart."""

import numpy as np
import pytest

import cascade
from cascade.media import captions
from cascade.media.draw import PALETTE, draw_boxes

BLANK = np.zeros((200, 400, 3), np.uint8)


def text_of(labels=None, ids=None):
    """Where the caption of one box has ink or ends."""
    drawn = cascade.draw(BLANK, cascade.Detections([[10, 50, 60, 60]], [0.9], labels, ids))
    return (drawn.max(axis=2) < 0.5 * drawn.max()).tobytes()


@pytest.mark.parametrize("fonts", [captions.FONTS, ()], ids=["fonts", "no fonts"])
def test_captions_show_the_class_and_the_id(monkeypatch, fonts):
    monkeypatch.setattr(captions, "FONTS", fonts)
    captions._ink.cache_clear(), captions._font_for.cache_clear()
    names = ["cat", "dog", "кот", "пёс", "猫", "犬", "Käfer", "Köfer", "a\n\udcff"]
    texts = [text_of(), text_of(ids=[1]), text_of(ids=[2]), *(text_of([name]) for name in names)]
    assert len(set(texts)) == len(texts)


def test_each_class_has_a_colour_of_its_own_and_keeps_it():
    def colours_drawn(names, known):
        pixels, boxes = BLANK.copy(), [[24 * i, 100, 20, 20] for i in range(len(names))]
        draw_boxes(pixels, cascade.Detections(boxes, [1] * len(names), names), known)
        return [tuple(pixels[119, x + 10]) for x, *_ in boxes]

    names, known = [f"class {n}" for n in range(len(PALETTE))], {}
    colours = colours_drawn(names, known)
    assert len(set(colours)) == len(names)
    assert colours_drawn(names[:4:-1], known) == colours[:4:-1]


def test_a_caption_may_be_larger_than_the_picture():
    found = cascade.Detections([[0, 0, 5, 5]], [1], ["a long name"])
    assert cascade.draw(BLANK[:6, :6], found).any()
