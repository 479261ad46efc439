import pickle
import re
from collections import OrderedDict, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from support import A

import restride as rs

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (4, 64, 64, 3), np.uint8)
MAPS = RANDOM.random((2, 56, 56, 8), np.float32)
TABLE = RANDOM.random((300, 64), np.float32)
IDS = RANDOM.integers(0, 300, (8, 50))
LENGTHS = RANDOM.integers(0, 51, 8)
READS = RANDOM.integers(0, 128, (8, 50), np.uint8).repeat(20, 0)
COMPLEMENT = RANDOM.integers(0, 256, 128, np.uint8)


@rs.fuse
def prepare(images):
    return rs.transpose(rs.reverse(images, (2, 3)), (0, 3, 1, 2))


def swin(x):
    windows = rs.reshape(rs.roll(x, -3, (1, 2)), (2, 8, 7, 8, 7, 8))
    return rs.reshape(rs.transpose(windows, (0, 1, 3, 2, 4, 5)), (-1, 49, 8))


@pytest.mark.parametrize(
    ("chain", "x"),
    [
        (lambda x: prepare(x[:, 4:60, 4:60]), IMAGES),
        (swin, MAPS),
        (
            lambda x: rs.transpose(rs.pad(x, [(0, 0), (4, 4), (4, 4), (0, 0)], "reflect")[:, 2:]),
            IMAGES,
        ),
        (lambda x: rs.concat([rs.pad(x, 1, value=9), rs.pad(x, 1)], 3)[..., ::2], IMAGES),
        (lambda x: rs.pack([x[i, i : i + 50, :: (-1) ** i] for i in range(4)]).T, IMAGES),
        (
            lambda i: rs.transpose(rs.reverse_sequence(rs.gather(TABLE, i), LENGTHS, 1), (1, 0, 2)),
            IDS,
        ),
        (lambda x: rs.gather(COMPLEMENT, rs.reverse_sequence(x, LENGTHS.repeat(20), 1)), READS),
        (
            lambda i: rs.gather(
                TABLE, rs.concat([rs.reverse(i), rs.transpose(rs.reshape(i, (50, 8)))])
            ),
            IDS,
        ),
        (lambda x: rs.gather(x[::-1, :, 3:], [3, 1], 1)[1], MAPS),
    ],
)
def test_needs_no_temporary(chain, x):
    fused = rs.fuse(chain)
    assert "temporary" not in rs.explain(fused, x)
    assert np.array_equal(fused(x), chain(x))


@pytest.mark.parametrize(
    ("chain", "reason"),
    [
        (lambda x: rs.reshape(x.T, (301, 199)).T, '"reshape_2": the axes do not factor'),
        (lambda x: rs.gather(rs.gather(x, [1, 2]), [1]), "a move has only one tensor of indices"),
        (lambda x: rs.gather(rs.roll(x, 1, 0), [1, 2]), "the indices run across its parts"),
        (lambda x: rs.gather(x.T, np.arange(199)), "transposed rows one by one is slower"),
        (
            lambda x: rs.reverse_sequence(x, [5] * 301, 1)[:, 1:],
            "mirrored axis does not stay whole",
        ),
    ],
)
def test_explain_says_where_and_why_a_temporary_is_made(chain, reason):
    x = np.arange(301 * 199).reshape(301, 199)
    assert reason in rs.explain(rs.fuse(chain), x)
    assert np.array_equal(rs.fuse(chain)(x), chain(x))


@pytest.mark.parametrize(
    "chain",
    [
        lambda x, i: rs.slice(rs.gather(x, i, 1), [0], [1], [1]),
        lambda x, i: rs.slice(rs.gather(x, i, 1), [0], [0]),
        lambda x, i: rs.gather(x, rs.reverse(i), 1),
        lambda x, i: rs.gather(rs.gather(x, rs.tile(i, 2), 1), [9]),
        lambda x, i: (rs.gather(x, i, 1), rs.copy(x))[1],
        lambda x, i: rs.transpose(rs.gather(x, i, 1), (0, 0)),
        lambda x, i: rs.reverse(rs.reverse_sequence(x, rs.slice(i, [1], [3]), 1), 0),
        lambda x, i: rs.gather_nd(x, rs.reshape(rs.roll(i, 1), (2, 2))),
        lambda x, i: rs.reshape(rs.reverse(x), (4,)),
    ],
)
def test_errors_are_those_of_the_unfused_chain(chain):
    indices = np.array([0, 1, 7, 2])
    with pytest.raises((IndexError, ValueError)) as unfused:
        chain(A, indices)
    with pytest.raises(unfused.type, match=f"^{re.escape(str(unfused.value))}$"):
        rs.fuse(chain)(A, indices)


def test_out_is_checked_and_untouched_on_an_error():
    out = np.zeros((1, 2), "f4")
    with pytest.raises(IndexError):
        rs.fuse(lambda x: rs.gather(x, [0, 7], 1)[:, :1].T)(A, out=out)
    assert not out.any()
    with pytest.raises(ValueError, match=r"fuse: out has shape \(1, 2\)"):
        rs.fuse(rs.copy)(A, out=out)


@pytest.mark.parametrize(
    "chain",
    [
        lambda x: rs.roll(rs.reverse(x, 3), 5, 2),
        lambda x: rs.transpose(x, (0, 2, 1, 3)),
        lambda x: rs.gather(rs.reverse(x, 2), [2, 0, 0], 3),
        lambda x: rs.reverse(rs.reverse(x, 0), 2),
        lambda x: rs.pack([image[:, ::-1] if i % 2 else image for i, image in enumerate(x)]),
    ],
)
@pytest.mark.parametrize("shape", [(9, 40, 40, 3), (3, 400, 400, 3)])
def test_in_place_within_rows_makes_no_full_copy(chain, shape):
    x = RANDOM.integers(0, 256, shape, np.uint8)
    expected, fused = chain(x), rs.fuse(chain)
    plan = rs.explain(fused, x, out=x)
    assert "in place" in plan
    assert "temporary" not in plan
    assert np.array_equal(fused(x, out=x), expected)


def test_control_flow_runs_on_every_call():
    state = {"calls": 0, "axis": 0}

    @rs.fuse
    def maybe_flip(x, flip, log):
        state["calls"] += 1
        log.append(x.shape)
        return rs.reverse(x, state["axis"]) if flip is True else x

    log = []
    assert maybe_flip(A, True, log).tolist() == A[::-1].tolist()
    state["axis"] = 1
    assert maybe_flip(A, True, log).tolist() == A[:, ::-1].tolist()
    assert maybe_flip(A, 1, log).tolist() == A.tolist()
    assert (state["calls"], log) == (3, [(2, 3)] * 3)


@pytest.mark.parametrize(
    "use", [bool, int, np.asarray, lambda v: v > 0, lambda v: v == 1, lambda v: range(v), np.sum]
)
def test_branching_on_data_is_a_clear_error(use):
    with pytest.raises(TypeError, match="cannot branch or compute on it"):
        rs.fuse(lambda x: use(x[0, 0]))(A)


def test_nested_arguments_and_results():
    Pair = namedtuple("Pair", "first second")
    result = rs.fuse(lambda d: {"p": Pair(*rs.unpack(rs.concat(d["xs"], 1))), "n": 3})(
        {"xs": [A, A]}
    )
    assert (result["p"].second.tolist(), result["n"]) == ([4, 5, 6] * 2, 3)
    outs = [np.zeros(3, "f4"), np.zeros(3, "f4")]
    rs.fuse(lambda x: list(x))(A, out=outs)
    assert np.array_equal(outs, A)


@pytest.mark.parametrize(
    "key", [1, -1, (0, -1), (..., 1), (None, slice(None, None, -1), None, 2), (slice(5, 9), ...)]
)
def test_basic_indexing(key):
    assert np.array_equal(rs.fuse(lambda x: x[key])(A), A[key])


def test_works_in_graphs_as_a_method_and_pickled():
    g = rs.Graph()
    assert prepare(g.input("x", "u1", ("n", 8, 9, 3))).shape == ("n", 3, 8, 9)
    assert pickle.loads(pickle.dumps(prepare)) is prepare

    class Flipper:
        axis = 1
        flip = rs.fuse(lambda self, x: rs.reverse(x, self.axis))

    assert Flipper().flip(A).tolist() == A[:, ::-1].tolist()


def test_a_buffer_of_indices_may_be_refilled_between_calls():
    order = np.array([0, 1])

    def both_orders(x):
        first = rs.gather(x, order)
        order[:] = [1, 0]
        return first, rs.gather(x, order)

    assert np.array_equal(rs.fuse(both_orders)(A), [A, A[::-1]])


def test_changes_to_an_argument_reach_the_caller():
    @rs.fuse
    def transform(sample):
        sample["image"] = rs.reverse(sample["image"], 1)
        sample["views"].append(sample["image"][0])
        sample["calls"] += 1

    views = [A]
    sample = OrderedDict(image=A, label=A, views=views, calls=0)
    transform(sample)
    assert (sample["image"].tolist(), sample["calls"]) == (A[:, ::-1].tolist(), 1)
    assert sample["label"] is views[0] is A
    assert sample["views"] is views
    assert views[1].tolist() == [3, 2, 1]


def test_a_value_cannot_escape():
    with pytest.raises(TypeError, match="a value was kept where it cannot become an array"):
        rs.fuse(lambda x: SimpleNamespace(y=rs.reverse(x)))(A)


def test_an_extreme_shift_in_an_array_is_refused_as_it_is_unfused():
    for roll in (rs.roll, rs.fuse(rs.roll)):
        with pytest.raises(ValueError, match="which is out of range"):
            roll(A, np.array([2**64 - 1], "u8"), 1)


def test_results_share_no_record_type_with_other_arrays():
    first, second = np.zeros(2, [("a", "i4")]), np.zeros(2, [("a", "i4")])
    assert rs.copy(first).dtype is not first.dtype
    results = [rs.fuse(rs.copy)(second).dtype for _ in range(2)]
    assert len({id(dtype) for dtype in (*results, first.dtype)}) == 3
