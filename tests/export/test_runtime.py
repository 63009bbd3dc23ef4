"""The runtimes' sources by themselves, and what a program can do with several headers."""

import re

import cv2
import numpy as np
import pytest
from random_models import random_model
from random_networks import proposed_face_model, refined_face_model
from runtimes import STRICT, check, code_bytes

import cascade
from cascade.export import footprint
from cascade.export.runtime import FOLDER, build
from cascade.model.load import BUNDLED


def test_each_source_compiles_by_itself_without_a_library(tmp_path):
    flags = [*STRICT, "-std=c99", "-ffreestanding", "-fsyntax-only", "-Wno-unused-function"]
    check("gcc", *flags, "-xc", *sorted(FOLDER.glob("*.h")), folder=tmp_path)


@pytest.mark.parametrize("name", build.BUILDS)
def test_the_webassembly_is_built_from_these_sources(name):
    assert (FOLDER / name).read_bytes().endswith(build.stamp(name)), build.__doc__


def test_several_headers_in_several_files_of_one_program(tmp_path):
    cascade.export(BUNDLED, tmp_path / "face.h")
    cascade.export(refined_face_model(classes=('a "b"', "*/ ??/")), tmp_path / "2 kinds.h")
    other = re.search(r"cascade_classifier (\w+_model)", (tmp_path / "2 kinds.h").read_text())[1]
    both = '#include "face.h"\n#include "2 kinds.h"\n#include "face.h"\n'
    (tmp_path / "a.c").write_text(
        f"{both}const char* name(int i) {{ return {other}.class_names[i]; }}\n"
    )
    main = 'const char* name(int);\nint main(void) { printf("%s|%s", name(0), name(1)); return 0; }'
    (tmp_path / "b.c").write_text(f"#include <stdio.h>\n{both}{main}\n")
    check("gcc", *STRICT, "-std=c99", "a.c", "b.c", "-o", "both", folder=tmp_path)
    assert check(tmp_path / "both", folder=tmp_path) == 'a "b"|*/ ??/'


def test_camera_frames_are_converted_as_cv2_does(tmp_path):
    frame = np.random.default_rng(0).integers(0, 256, (1, 4096, 2), np.uint8)
    (tmp_path / "main.c").write_text(f"""#include <stdio.h>
        #include "camera.h"
        static const uint8_t frame[] = {{{",".join(map(str, frame.ravel()))}}};
        int main(void) {{
          static uint8_t out[11 * 4096];
          cascade_rgb565_to_bgr(frame, 4096, CASCADE_LOW_BYTE_FIRST, out);
          cascade_rgb565_to_bgr(frame, 4096, CASCADE_HIGH_BYTE_FIRST, out + 3 * 4096);
          cascade_rgb565_to_grey(frame, 4096, CASCADE_LOW_BYTE_FIRST, out + 6 * 4096);
          cascade_yuyv_to_grey(frame, 4096, out + 7 * 4096);
          cascade_yuyv_to_bgr(frame, 4096, out + 8 * 4096);
          return !fwrite(out, sizeof out, 1, fopen("out.bin", "wb"));
        }}""")
    check("gcc", f"-I{FOLDER}", "main.c", "-o", "main", folder=tmp_path)
    check(tmp_path / "main", folder=tmp_path)
    ours = np.fromfile(tmp_path / "out.bin", np.uint8).astype(int)
    conversions = [
        (frame, cv2.COLOR_BGR5652BGR),
        (frame[..., ::-1].copy(), cv2.COLOR_BGR5652BGR),
        (frame, cv2.COLOR_BGR5652GRAY),
        (frame, cv2.COLOR_YUV2GRAY_YUYV),
        (frame, cv2.COLOR_YUV2BGR_YUYV),
    ]
    assert (ours == np.concatenate([cv2.cvtColor(*each).ravel() for each in conversions])).all()


@pytest.mark.parametrize(
    "model",
    [cascade.load(BUNDLED), refined_face_model(), proposed_face_model()],
    ids=["plain", "refined", "proposed"],
)
def test_the_printed_code_size_holds_on_a_cortex_m4(model, tmp_path):
    code, _ = code_bytes(model, tmp_path, "-Os")
    assert 0.8 < code / footprint.overhead_of(model).code <= 1


def test_a_header_with_a_proposer_holds_nothing_of_the_scan(tmp_path):
    for name, model in {"a.h": proposed_face_model(), "b.h": refined_face_model()}.items():
        cascade.export(model, tmp_path / name)
        assert ("cascade_scan_level" in (tmp_path / name).read_text()) == (not model.proposer)


@pytest.mark.parametrize("name", ["a.h", "a.mjs"])
def test_tilted_features_are_refused(name, tmp_path):
    with pytest.raises(cascade.CascadeError, match="tilted"):
        cascade.export(random_model(1, "haar", tilted=True), tmp_path / name)
    assert not list(tmp_path.iterdir())
