import math

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

A = np.array([[1, 2, 3], [4, 5, 6]], np.float32)

DTYPES = [
    np.dtype(each)
    for each in (
        *("?", "u1", "i2", "f2", "f4", ">f4", "i8", "c16", "g", "S3", "U5", "M8[s]"),
        [("a", "u1"), ("b", ">i4")],
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2,
    )
]
INTEGER_DTYPES = ["i1", "u1", "i2", ">u2", "i4", ">i4", "u4", "i8", "u8", ">i8"]


def shapes(min_rank=0, max_rank=5):
    extents = st.integers(0, 5) | st.integers(1, 5) | st.integers(6, 70)
    return st.lists(extents, min_size=min_rank, max_size=max_rank).filter(
        lambda shape: math.prod(shape) <= 50_000
    )


@st.composite
def views(draw, shape, dtype=None):
    """Random bytes, in a view that may be transposed, stepped, reversed and unaligned."""
    dtype = draw(st.sampled_from(DTYPES)) if dtype is None else np.dtype(dtype)
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    offset = draw(st.integers(0, 1))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    memory = bytearray(random.bytes(math.prod(stored) * dtype.itemsize + offset))
    base = np.ndarray(stored, dtype, memory, offset).transpose(np.argsort(order))
    return base[(*(slice(None, None, step) for step in steps), ...)]


def arrays(min_rank=0, max_rank=5):
    return shapes(min_rank, max_rank).flatmap(views)


def axes_of(x):
    return st.integers(-x.ndim, x.ndim - 1)


@st.composite
def integers(draw, shape, low, high):
    result = draw(views(shape, draw(st.sampled_from(INTEGER_DTYPES))))
    limits = np.iinfo(result.dtype.newbyteorder("="))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    result[...] = random.integers(max(low, limits.min), min(high, limits.max) + 1, shape)
    return result


def raw(array):
    """The same memory as plain bytes, which NumPy copies bit for bit."""
    return array.view(f"V{array.itemsize}")


def assert_new_result(result, dtype, expected_raw):
    assert type(result) is np.ndarray
    assert (result.dtype, result.shape) == (dtype, np.shape(expected_raw))
    assert result.flags.c_contiguous
    assert result.flags.writeable
    assert result.flags.owndata
    assert raw(result).tobytes() == expected_raw.tobytes()


def check(data, function, dtype, expected_raw):
    """`function(**out)` gives the expected bytes, as a new array and through `out`."""
    assert_new_result(function(), dtype, expected_raw)
    out = data.draw(views(np.shape(expected_raw), dtype))
    assert function(out=out) is out
    assert raw(out).tobytes() == expected_raw.tobytes()


def reference_reverse_sequence(x, lengths, seq_axis, batch_axis):
    result = x.copy()
    entries = np.moveaxis(result, (batch_axis, seq_axis), (0, 1))
    for entry, length in zip(entries, lengths, strict=True):
        entry[:length] = entry[:length][::-1].copy()
    return result
