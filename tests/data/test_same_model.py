from dataclasses import replace

import pytest
from labelled_data import WRITERS, write_info

import cascade
from cascade.model.formats.write import to_xml


def trained(source):
    model = cascade.train(source, size=(12, 12), stages=2, copies=200, num_neg=200, refine=False)
    return to_xml(replace(model, class_name=None))  # some formats cannot name it


@pytest.mark.parametrize("kind", sorted(WRITERS.keys() - {"info"}))
def test_the_same_boxes_give_the_same_model_in_every_format(kind, tmp_path):
    assert trained(WRITERS[kind](tmp_path / kind)) == trained(write_info(tmp_path / "info"))
