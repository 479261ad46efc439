from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import (
    arrays,
    assert_new_result,
    axes_of,
    check,
    integers,
    raw,
    reference_reverse_sequence,
    shapes,
    views,
)

import restride as rs

pytestmark = pytest.mark.usefixtures("instruction_set")


@given(arrays(), st.data())
def test_reverse(x, data):
    axes = [axis for axis in range(x.ndim) if data.draw(st.booleans())]
    expected = np.array(np.flip(raw(x), axes))
    check(data, partial(rs.reverse, x, axes), x.dtype, expected)
    rs.reverse(x, axes, out=x)
    assert raw(x).tobytes() == expected.tobytes()


@given(arrays(min_rank=2), st.data())
def test_reverse_sequence(x, data):
    seq, batch = data.draw(st.permutations(range(x.ndim)))[:2]
    lengths = data.draw(integers([x.shape[batch]], 0, x.shape[seq]))
    expected = reference_reverse_sequence(raw(x), lengths, seq, batch)
    check(data, partial(rs.reverse_sequence, x, lengths, seq - x.ndim, batch), x.dtype, expected)
    rs.reverse_sequence(x, lengths, seq, batch, out=x)
    assert raw(x).tobytes() == expected.tobytes()


@given(arrays(1, 3), shapes(0, 2), st.sampled_from(["raise", "clip", "wrap"]), st.data())
def test_gather(x, shape, mode, data):
    axis = data.draw(axes_of(x))
    extent = x.shape[axis]
    assume(extent > 0 and x.size // extent * np.prod(shape) < 500_000)
    reach = extent if mode == "raise" else 3 * extent
    indices = data.draw(integers(shape, -reach, reach - 1))
    expected = np.take(raw(x), indices.astype(np.intp), axis, mode=mode)
    check(data, partial(rs.gather, x, indices, axis, mode=mode), x.dtype, expected)


@given(arrays(2, 4), shapes(0, 1), st.data())
def test_gather_with_batch_dims(x, shape, data):
    axis = data.draw(st.integers(1, x.ndim - 1))
    assume(x.size > 0)
    indices = data.draw(integers([len(x), *shape], 0, x.shape[axis] - 1))
    pairs = zip(raw(x), indices.astype(np.intp), strict=True)
    expected = np.stack([np.take(entry, picks, axis - 1) for entry, picks in pairs])
    check(data, partial(rs.gather, x, indices, axis, batch_dims=1), x.dtype, expected)


@given(arrays(min_rank=1), st.data())
def test_unpack(x, data):
    axis = data.draw(axes_of(x))
    expected = np.moveaxis(raw(x), axis, 0)
    parts = rs.unpack(x, axis)
    assert type(parts) is tuple
    for part, wanted in zip(parts, expected, strict=True):
        assert_new_result(part, x.dtype, wanted)
    whole = data.draw(views(expected.shape, x.dtype))
    rs.unpack(x, axis, out=[whole[i, ...] for i in range(len(whole))])
    assert raw(whole).tobytes() == expected.tobytes()
