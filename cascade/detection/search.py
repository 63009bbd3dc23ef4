"""What a detector looks for, and the forms in which it reads an image, on the host or a GPU."""

from functools import cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from cascade.backends.protocol import Backend, Pixels
from cascade.backends.protocol import Image as DeviceImage
from cascade.detection.channel import has_colour, scanned_pixels
from cascade.detection.scan import Scales
from cascade.detection.sizes import Sizes
from cascade.detection.votes import DEFAULT_NMS_IOU
from cascade.errors import CascadeError
from cascade.media.images import MAX_PIXELS, Decoded, Image, decoded
from cascade.model.value import Cascade
from cascade.units import Size, format_size

Merge = Literal["nms", "group", "none"]


class View(NamedTuple):
    """An image as a model reads it. The pixels are enlarged, and None where none are needed."""

    size: Size  # as it was given
    has_colour: bool
    scanned: DeviceImage  # by the stumps
    seen: DeviceImage  # by the networks


class Search(NamedTuple):
    """The settings of `Detector`, with its defaults filled in."""

    model: Cascade  # without networks, unless they are to run
    sizes: Sizes
    threads: int | None = None
    scale_factor: float = 1.1
    merge: Merge = "nms"
    nms_iou: float = DEFAULT_NMS_IOU
    min_neighbors: int = 3

    @property
    def needs_colour(self) -> bool:
        return self.model.needs_colour

    def scales(self, frame: Size) -> Scales:
        sizes = map(self._enlarged, self.sizes.for_stumps(frame))
        return Scales(self.scale_factor, *map(self.model.window_for, sizes))

    def warnings(self, view: View) -> list[str]:
        (width, height), window = self._enlarged(view.size), (self.model.width, self.model.height)
        texts = []
        if not self.model.proposer and (width < window[0] or height < window[1]):
            texts.append(
                f"the image ({format_size(view.size)}) is smaller than the model's window "
                f"({format_size(window)}), so nothing can be found in it"
            )
        if self.needs_colour and not view.has_colour:
            texts.append("the model was trained on colours, so it may find little in a grey image")
        return texts

    def view_on_host(self, image: Image) -> View:
        model, picture = self.model, decoded(image, self.needs_colour)
        size = _size_of(picture.grey)
        is_coloured = self.needs_colour and has_colour(picture.colour)
        if self.sizes.enlarge != 1:
            colour = None if picture.colour is None else self._resized(picture.colour)
            picture = Decoded(self._resized(picture.grey), colour)
        sees_colour = model.networks_see_colour and picture.colour is not None
        scanned = None if model.proposer else scanned_pixels(picture, model)
        return View(size, is_coloured, scanned, picture.colour if sees_colour else picture.grey)

    def view_of_tensor(self, tensor: Any, backend: Backend) -> View:
        """The same on the GPU where it lies, which is the backend's."""
        from cascade.backends.cuda.tensors import borrowed, stream_of

        model, stream = self.model, stream_of(backend)
        given = borrowed(tensor, stream)

        @cache
        def frame(in_colour: bool) -> DeviceImage:
            pixels = given if in_colour else stream.one_channel(given, None, 0)
            if self.sizes.enlarge == 1:
                return pixels
            return stream.enlarged(pixels, self._checked_size(pixels))

        scanned = None
        if not model.proposer:
            scanned = stream.one_channel(frame(model.channel is not None), model.channel, 0)
        seen = frame(model.networks_see_colour) if model.refiner else None
        # To tell grey in three channels from colour, the host would have to wait.
        return View(_size_of(given), len(given.shape) == 3, scanned, seen)

    def _enlarged(self, size: Size) -> Size:
        return round(size[0] * self.sizes.enlarge), round(size[1] * self.sizes.enlarge)

    def _checked_size(self, pixels: Any) -> Size:
        size = self._enlarged(_size_of(pixels))
        if size[0] * size[1] > MAX_PIXELS:
            raise CascadeError(f"enlarged to {format_size(size)} it is too large. Enlarge it less.")
        return size

    def _resized(self, pixels: Pixels) -> Pixels:
        size = self._checked_size(pixels)
        return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR_EXACT))


def _size_of(pixels: Any) -> Size:
    return pixels.shape[1], pixels.shape[0]
