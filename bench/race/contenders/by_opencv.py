import math

import cv2

from race.cases import Array, Case
from race.contenders import Ways

VERSION = cv2.__version__

MOST_CHANNELS = 512


def to_numpy(result: Array) -> Array:
    return result


def _around(x: Array, first: int, last: int) -> Array:
    """The axes before `first`, those up to `last`, and those after, in a type that OpenCV takes."""
    x = x.reshape(math.prod(x.shape[:first]), math.prod(x.shape[first : last + 1]), -1)
    return x.view({1: "uint8", 2: "uint16", 4: "float32", 8: "float64"}[x.itemsize])


def reverse(case: Case, x: Array) -> Ways:
    first, last = case.axes[0], case.axes[-1]
    if len(case.axes) != last - first + 1:
        return
    image, dtype, shape = _around(x, first, last), x.dtype, x.shape
    if image.shape[2] <= MOST_CHANNELS:
        yield "flip", lambda: cv2.flip(image, 1).view(dtype).reshape(shape)
    if image.shape[0] == 1:
        yield "flip rows", lambda: cv2.flip(image[0], 0).view(dtype).reshape(shape)
    if case.axes == (2,) and shape[2:] == (3,):
        yield "cvtColor", lambda: cv2.cvtColor(x, cv2.COLOR_BGR2RGB)


def gather(case: Case, x: Array, indices: Array) -> Ways:
    if x.shape == (256,) and indices.dtype == "uint8":
        yield "LUT", lambda: cv2.LUT(indices, x)


def unpack(case: Case, x: Array) -> Ways:
    axis = case.axes[0]
    if axis != x.ndim - 1:
        return
    table, dtype, shape = _around(x, axis, axis)[:, :, 0], x.dtype, x.shape[:-1]
    yield "transpose", lambda: [row.view(dtype).reshape(shape) for row in cv2.transpose(table)]
    if x.shape[axis] <= MOST_CHANNELS:
        image = table.reshape(1, *table.shape)
        yield "split", lambda: [plane.view(dtype).reshape(shape) for plane in cv2.split(image)]
