"""`cascade.export`: writes a model for another program or device.

The function shares its name with this package, so `cascade` imports it at once. That is why this
file loads the rest only when it is called.
"""

from typing import TYPE_CHECKING, Literal

from cascade.errors import OptionError
from cascade.files import PathLike, check_output
from cascade.progress import Progress, warn_only
from cascade.units import Size

if TYPE_CHECKING:
    from cascade.model.value import Cascade


def export(
    model: "Cascade | PathLike | bytes | None" = None,
    path: PathLike | None = None,
    *,
    frame: Size | None = None,
    min_size: Size | None = None,
    max_size: Size | None = None,
    stages: int | None = None,
    format: Literal["current", "old"] | None = None,
    threshold: float | None = None,
    refine: bool = True,
    consumer: str | None = None,
    line_weight: int | None = None,
    progress: Progress = warn_only,
) -> "Cascade":
    """Write a model, or anything that `load` reads, to `path`. Returns the model as written.

    The suffix chooses the kind of file: `.xml` or `.xml.gz` for OpenCV, `.h` for C and C++, `.zip`
    for Arduino, `.mjs` for JavaScript. `format="old"` is the XML of opencv_haartraining. A `model`
    of None is the bundled face model.

    - `frame` is the camera's width and height. The model then records its sizes for such frames.
    - `min_size` and `max_size` replace the sizes of object that it looks for, in that frame.
    - `stages` keeps the first so many, without what was measured on all of them.
    - `threshold` becomes the score from which boxes are reported; with a refiner, its confidence.
    - `refine=False` leaves the refiner out.
    - `consumer` ("openmv", "skimage" or "cv2-cuda") refuses a model that this program cannot run.
      With a `path` of None, that check is all that is done.
    - `line_weight` is, for a Haar -data folder, the weight of the middle one of three bands.
    """
    from cascade.export import consumers, fitting, source, targets
    from cascade.model.load import BUNDLED

    if path is None and consumer is None:
        raise OptionError("give a path to write the model to, or a consumer to check it for.")
    model = BUNDLED if model is None else model
    frame = None if frame is None else fitting.checked_frame(frame)
    target = None if path is None else targets.choose(path, format, consumer)
    loaded = source.read(model, stages, line_weight, progress)
    edited = source.edit(loaded, source.name_of(model), stages, threshold, refine, progress)
    if frame is None and (min_size, max_size) != (None, None):
        side = None if target and target.is_for_device else edited.scene_side
        frame = (side, side) if side else fitting.USUAL_FRAME
    if frame is not None:
        edited = fitting.fitted(edited, frame, min_size, max_size)
    if consumer is not None:
        consumers.check_fit(edited, consumer, source.name_of(model), progress)
    if target is not None:
        check_output(target.path, target.kind, source.files_of(model))
        targets.write(edited, target, frame, progress)
    return edited
