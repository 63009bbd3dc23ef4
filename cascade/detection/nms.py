"""Non-maximum suppression, for NumPy arrays and torch tensors."""

import numbers
import sys
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade.detection.nms_arrays import array_nms
from cascade.errors import CascadeError, WrongTypeError, check_type

if TYPE_CHECKING:
    from torch import Tensor

_Float = TypeVar("_Float", np.float16, np.float32, np.float64)


@overload
def nms(
    dets: NDArray[_Float], iou_thr: float, device_id: int | None = None, *, offset: int = 0
) -> tuple[NDArray[_Float], NDArray[np.int64]]: ...


@overload
def nms(
    dets: "Tensor", iou_thr: float, device_id: int | None = None, *, offset: int = 0
) -> tuple["Tensor", "Tensor"]: ...


def nms(
    dets: Any, iou_thr: float, device_id: int | None = None, *, offset: int = 0
) -> tuple[Any, Any]:
    """Keep the best boxes, dropping each whose IoU with a kept one is above `iou_thr`.

    Args:
        dets: N x 5 (x1, y1, x2, y2, score); a NumPy array or a tensor of floats. Half precision is
            worked on as float32.
        iou_thr: compared with the IoU in the precision of `dets`.
        device_id: the GPU that works on a NumPy array. A tensor is worked on where it is.
        offset: 1 if a side is `x2 - x1 + 1`, 0 if it is `x2 - x1`.

    Returns:
        `(dets[indices], indices)`, of the kind and on the device of `dets`, by falling score.
        Equal scores keep their order.
    """
    return _suppress(dets, None, iou_thr, device_id, offset)


@overload
def batched_nms(
    dets: NDArray[_Float],
    classes: ArrayLike,
    iou_thr: float,
    device_id: int | None = None,
    *,
    offset: int = 0,
) -> tuple[NDArray[_Float], NDArray[np.int64]]: ...


@overload
def batched_nms(
    dets: "Tensor",
    classes: "Tensor",
    iou_thr: float,
    device_id: int | None = None,
    *,
    offset: int = 0,
) -> tuple["Tensor", "Tensor"]: ...


def batched_nms(
    dets: Any, classes: Any, iou_thr: float, device_id: int | None = None, *, offset: int = 0
) -> tuple[Any, Any]:
    """As `nms`, but a box drops only those that have its integer in `classes`."""
    if classes is None:
        raise WrongTypeError("classes must hold an integer per box, not None")
    return _suppress(dets, classes, iou_thr, device_id, offset)


def _suppress(
    dets: Any, classes: Any, iou_thr: float, device_id: int | None, offset: int
) -> tuple[Any, Any]:
    if offset not in (0, 1):
        raise CascadeError(f"offset must be 0 or 1, not {offset!r}")
    if not isinstance(iou_thr, (float, numbers.Real)):  # float first: the ABC is slow
        raise WrongTypeError(f"iou_thr must be a number, not {type(iou_thr).__name__}")
    if device_id is not None:
        check_type("device_id", device_id, numbers.Integral, "a GPU's number")
    if isinstance(dets, np.ndarray):
        _check(dets, dets.dtype.char in "efd")
        if classes is not None:
            classes = np.asarray(classes)
            _check_classes(classes, len(dets), classes.dtype.kind in "iub")
            classes = np.ascontiguousarray(classes, np.int64)
        indices = array_nms(dets, classes, float(iou_thr), device_id, int(offset))
        return dets.take(indices, axis=0), indices
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    if torch is None or not isinstance(dets, torch.Tensor):
        raise WrongTypeError(
            f"dets must be a NumPy array or a torch tensor, not {type(dets).__name__}"
        )
    from cascade.detection.nms_torch import tensor_nms

    _check(dets, dets.is_floating_point())
    if classes is not None:
        classes = torch.as_tensor(classes, device=dets.device)
        _check_classes(
            classes, len(dets), not (classes.is_floating_point() or classes.is_complex())
        )
    kept = tensor_nms(dets, classes, float(iou_thr), int(offset))
    return dets.index_select(0, kept), kept


def _check(dets: Any, is_float: bool) -> None:
    if not is_float:
        raise WrongTypeError(
            f"dets must be float16, float32 or float64, not {dets.dtype}; convert it first"
        )
    # np.array([]) is what an empty list of detections becomes.
    if not (dets.ndim == 2 and dets.shape[1] == 5) and tuple(dets.shape) != (0,):
        raise CascadeError(
            f"dets must be N x 5 (x1, y1, x2, y2, score), not of shape {tuple(dets.shape)}"
        )


def _check_classes(classes: Any, n_boxes: int, are_integers: bool) -> None:
    if tuple(classes.shape) != (n_boxes,):
        raise CascadeError(f"classes must hold one number per box, not {tuple(classes.shape)}")
    if not are_integers and n_boxes:
        raise WrongTypeError(f"classes must be integers, not {classes.dtype}; convert them first")
