"""Inputs that other libraries get wrong, and the messages for bad ones."""

import re

import numpy as np
import pytest
from support import A

import restride as rs

SQUARE = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
WIDE = [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: rs.reverse_sequence(SQUARE, [1, 2, 3], 0, 1), [[1, 5, 9], [4, 2, 6], [7, 8, 3]]),
        (
            lambda: rs.reverse_sequence(WIDE, [0, 2, 1, 0], 0, 1),
            [[1, 6, 3, 4], [5, 2, 7, 8], [9, 10, 11, 12]],
        ),
        (lambda: rs.reverse_sequence(A, [0, 2], 1), [[1, 2, 3], [5, 4, 6]]),
        (lambda: rs.reverse_sequence(A, [3, 2], -1), [[3, 2, 1], [5, 4, 6]]),
        (lambda: rs.reverse_sequence(np.empty((0, 3)), [], 1), []),
        (lambda: rs.reverse(A, -1), [[3, 2, 1], [6, 5, 4]]),
        (lambda: rs.reverse(A, np.int8(0)), [[4, 5, 6], [1, 2, 3]]),
        (lambda: rs.reverse(A, np.array([0, 1])), [[6, 5, 4], [3, 2, 1]]),
        (lambda: rs.reverse(A, []), A.tolist()),
        (lambda: rs.reverse(np.arange(3, dtype="u2")), [2, 1, 0]),
        (lambda: rs.reverse(np.float32(7)), 7),
        (lambda: rs.gather(A, [], 1), [[], []]),
        (lambda: rs.gather(A, 1, 1), [2, 5]),
        (lambda: rs.gather(A, [np.uint64(1), -1], 1), [[2, 3], [5, 6]]),
        (lambda: rs.gather(A, [-1, 5], 1, mode="clip"), [[1, 3], [4, 6]]),
        (lambda: rs.gather(A, [-1, 5], 1, mode="wrap"), [[3, 3], [6, 6]]),
        (lambda: rs.gather(A, [-(2**63)], 1, mode="wrap"), [[2], [5]]),
        (lambda: rs.gather_elements(A, [[-1, 0]], 1), [[3, 1]]),
        (lambda: rs.slice(A[0], [-10], [-20], steps=[-1]), []),
        (lambda: rs.slice(A[0], 2**70, -(2**70), 0, -2), [3, 1]),
        (lambda: rs.slice(A[0], None, None, 0, 2**63), [1]),
        (lambda: rs.roll(A, (1, 1), (1, 1)), [[2, 3, 1], [5, 6, 4]]),
        (lambda: rs.roll(np.float32(7), 3), 7),
        (lambda: rs.reshape(A[:0], (-1, 3)), []),
        (lambda: rs.concat(A), [1, 2, 3, 4, 5, 6]),
        (lambda: rs.pad(A[0], 1, value=-0.5), [-0.5, 1, 2, 3, -0.5]),
        (lambda: rs.pad(A[:1, :1], [[1], [0]]), [[0], [1], [0]]),
        (lambda: rs.pad(A[0, :0], (2, 0), value=7), [7, 7]),
        (lambda: rs.pad(np.array(["ab"]), 1, value="c"), ["c", "ab", "c"]),
        (lambda: rs.pad(np.array([1], ">i4"), (0, 1), value=2), [1, 2]),
    ],
)
def test_value(call, expected):
    assert call().tolist() == expected


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: rs.reverse_sequence(A, [4, 2], 1), ValueError, "lengths[0] is 4, but axis 1 of x"),
        (lambda: rs.reverse_sequence(A, [-1, 2], 1), ValueError, "lengths[0] is -1, but must be 0"),
        (lambda: rs.reverse_sequence(A[:, :1], [2, 1], 1), ValueError, "lengths[0] is 2"),
        (lambda: rs.reverse_sequence(A[:, :0], [0, 1], 1), ValueError, "lengths[1] is 1"),
        (lambda: rs.reverse_sequence(A, [1, 1, 1], 1), ValueError, "lengths has 3 entries"),
        (lambda: rs.reverse_sequence(A, [1.0, 2.0], 1), TypeError, "lengths has type float64"),
        (lambda: rs.reverse_sequence(A, [[1, 2]], 1), ValueError, "lengths has shape (1, 2)"),
        (lambda: rs.reverse_sequence(A, [1, 2], 0, -2), ValueError, "are both axis 0"),
        (lambda: rs.reverse_sequence(A, [1, 2], 2), ValueError, "seq_axis is 2, but x has rank 2"),
        (lambda: rs.reverse_sequence(A[0], [1], 0), ValueError, "needs at least 2 axes"),
        (lambda: rs.reverse(A, (1, -1)), ValueError, "names axis 1 twice"),
        (lambda: rs.reverse(A, 1.0), TypeError, "axis is 1.0, but must be an integer or a list"),
        (lambda: rs.reverse(A, 2**70), ValueError, "which is out of range"),
        (lambda: rs.reverse(A.astype(object)), TypeError, "x has type object"),
        (lambda: rs.reverse(np.zeros(2, [("a", "O")])), TypeError, "refers to objects"),
        (lambda: rs.reverse(np.array(["a"], "T")), TypeError, "refers to objects"),
        (lambda: rs.reverse(np.ma.masked_less(A, 2)), TypeError, "x is a masked array"),
        (lambda: rs.reverse([[1], [2, 3]]), ValueError, "x is not an array"),
        (lambda: rs.reverse(np.broadcast_to(1.0, 2**55)), MemoryError, "cannot allocate"),
        (lambda: rs.gather(A, np.array([2**64 - 1], "u8")), IndexError, "is 18446744073709551615"),
        (lambda: rs.gather(A, [2**64]), IndexError, "indices holds 18446744073709551616"),
        (lambda: rs.gather(A, [[0, 1], [-3, 9]]), IndexError, "indices[1, 0] is -3"),
        (lambda: rs.gather(A, 2), IndexError, "indices is 2, but axis 0 of x has 2 entries"),
        (lambda: rs.gather(A[:0], [3], 1), IndexError, "indices[0] is 3"),
        (lambda: rs.gather(A[:0], [0], mode="clip"), IndexError, "axis 0 of x is empty"),
        (lambda: rs.gather(A[:0], [0], mode="wrap"), IndexError, "axis 0 of x is empty"),
        (lambda: rs.gather(A, [True, False]), TypeError, "indices has type bool"),
        (lambda: rs.gather(A, [0], mode="nearest"), ValueError, 'must be one of "raise", "clip"'),
        (lambda: rs.gather(A, [0, 1], 0, batch_dims=1), ValueError, "batch_dims is 1"),
        (lambda: rs.gather(A, [0, 1, 2], 1, batch_dims=1), ValueError, "batch axis 0 has 3"),
        (lambda: rs.gather(*[np.zeros([1] * 40, int)] * 2), ValueError, "would have 79 axes"),
        (lambda: rs.unpack([7, 8, 9], num=2), ValueError, "num is 2, but axis 0 of x has 3"),
        (lambda: rs.gather_elements(A, [[7, 0]], 1), IndexError, "indices[0, 0] is 7"),
        (lambda: rs.gather_elements(A, [[0]] * 3, 1), ValueError, "indices has shape (3, 1)"),
        (lambda: rs.gather_nd(A, [[0, 2], [1, 3]]), IndexError, "indices[1, 1] is 3, but axis 1"),
        (lambda: rs.gather_nd(A, [[0, 0, 0]]), ValueError, "has 3 entries, but must have from 1"),
        (lambda: rs.pack([A[:0], A[:1]]), ValueError, "xs[1] has shape (1, 3)"),
        (lambda: rs.concat([A[0, :0], A]), ValueError, "xs[1] has shape (2, 3)"),
        (lambda: rs.concat([A, A.astype("f8")]), TypeError, "xs[1] has type float64"),
        (lambda: rs.concat([]), ValueError, "xs is empty"),
        (lambda: rs.transpose(A, (0, 0)), ValueError, "names axis 0 twice"),
        (lambda: rs.transpose(A, (0,)), ValueError, "must name each of the 2 axes"),
        (lambda: rs.reshape(A, (4, -1)), ValueError, "must hold the 6 elements"),
        (lambda: rs.reshape(A, (-1, -1)), ValueError, "only one extent may be -1"),
        (lambda: rs.reshape(A[:0], (0, -1)), ValueError, "must hold the 0 elements"),
        (lambda: rs.reshape(A, ("batch", 3)), ValueError, "an extent is batch"),
        (lambda: rs.broadcast_to(A, (3, 3)), ValueError, "must end in the shape of x"),
        (lambda: rs.tile(A, -1), ValueError, "reps is -1"),
        (lambda: rs.tile(A, (2**40, 2**40)), ValueError, "2^63 bytes or more"),
        (lambda: rs.roll(A, (1, 2, 3), (0, 1)), ValueError, "shift has 3 entries"),
        (lambda: rs.split(A, 2, 1), ValueError, "divide the 3 entries of axis 1"),
        (lambda: rs.slice(A, [0], [1], steps=[0]), ValueError, "steps[0] is 0"),
        (lambda: rs.slice(A, [0, 0], [1]), ValueError, "stops has 1 entries"),
        (lambda: rs.pad(A, -1), ValueError, "pads is -1"),
        (lambda: rs.pad(A, (1, 2, 3, 4)), TypeError, "a pair for each axis"),
        (lambda: rs.pad(A[:0], 1, "wrap"), ValueError, "axis 0 of x is empty"),
        (lambda: rs.pad(A.astype("u1"), 1, value=300), ValueError, "value is 300"),
        (lambda: rs.unpack(7), ValueError, "x has no axes"),
        (lambda: rs.unpack(np.empty((2**40, 0))), ValueError, "but the limit is 4194304"),
    ],
)
def test_error(call, kind, message):
    with pytest.raises(kind, match=r"^[a-z_]+: .*" + re.escape(message)):
        call()


def test_negative_batch_dims_count_from_the_rank_of_indices():
    assert rs.gather(A, np.zeros((2, 1, 2), int), 1, batch_dims=-3).shape == (2, 2, 1, 2)


def test_unpack_of_a_vector_gives_arrays_of_rank_0():
    parts = rs.unpack(np.array([7, 8, 9], np.int32))
    assert [(type(p), p.shape, p.item()) for p in parts] == [(np.ndarray, (), n) for n in (7, 8, 9)]


@pytest.mark.parametrize("shape", [[2] * 12, [2, 1] * 10 + [1] * 44])
def test_high_rank(shape):
    x = np.arange(np.prod(shape)).reshape(shape)
    axes = tuple(range(0, len(shape), 4))
    assert np.array_equal(rs.reverse(x, axes), np.flip(x, axes))


def test_offsets_past_four_gibibytes():
    x = np.zeros((2**16 + 2, 2**16), np.uint8)  # Pages that are never touched take no memory.
    x[-1, -3:] = [1, 2, 3]
    assert rs.gather(x, [len(x) - 1])[0, -3:].tolist() == [1, 2, 3]
    assert rs.gather(x.ravel(), np.full(64, x.size - 2)).tolist() == [2] * 64
    assert rs.reverse(x[::-4096, -3:], 1)[0].tolist() == [3, 2, 1]


def test_subclasses_and_read_only_maps_are_read_in_place(tmp_path):
    np.save(tmp_path / "a.npy", A)
    result = rs.reverse(np.load(tmp_path / "a.npy", mmap_mode="r"), 0)
    assert type(result) is np.ndarray
    assert result.tolist() == A[::-1].tolist()


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_pad_of_six_axes_and_far_wider_than_the_axis(mode):
    x = np.arange(3**6, dtype="i2").reshape([3] * 6)
    assert np.array_equal(rs.pad(x, 1, mode), np.pad(x, 1, mode))
    assert np.array_equal(rs.pad(A, (700, 333), mode), np.pad(A, (700, 333), mode))
