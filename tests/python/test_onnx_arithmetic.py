"""Folded arithmetic against ONNX Runtime, on the values at which they could differ."""

import itertools

import numpy as np
import pytest
from models import assert_same, kinds, parse, run
from onnx import helper, numpy_helper

TYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
WHOLE = [
    0,
    1,
    2,
    3,
    7,
    64,
    127,
    255,
    2049,
    65504,
    65520,
    2**24 + 1,
    2**31 - 1,
    2**53 + 1,
    2**63 - 1,
]
FRACTIONS = [0.5, 1.5, 2.5, 0.1, 1 / 3, 1e-7, 6e-5, 1e-40, 1e30, 1e300, np.inf, np.nan]


def samples(dtype):
    signed = [sign * value for value in WHOLE for sign in (1, -1)]
    with np.errstate(over="ignore"):
        if np.dtype(dtype).kind != "f":
            return np.array([*signed, -(2**63), -(2**31), -128]).astype(dtype)
        return np.array([*signed, -0.0, *FRACTIONS, *np.negative(FRACTIONS)]).astype(dtype)


def compare(fold, cases):
    """Each case is a kind, its inputs and its attributes. Returns how many were folded."""
    nodes, weights = [], []
    for i, (kind, arrays, attributes) in enumerate(cases):
        names = [f"x{i}_{j}" for j in range(len(arrays))]
        weights += map(numpy_helper.from_array, map(np.asarray, arrays), names)
        nodes.append(helper.make_node(kind, names, [f"y{i}"], **attributes))
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "g", [], outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    try:
        expected = run(model, {})
    except Exception:
        return 0  # It has no kernel for this type.
    folded = fold(model, valid=False)
    assert_same(run(folded, {}), expected, cases[0])
    return len(cases) - sum(kind != "Identity" for kind in kinds(folded))


@pytest.mark.parametrize(
    "kind",
    [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Mod",
        "Pow",
        "Min",
        "Max",
        "And",
        "Or",
        "Xor",
        "BitwiseAnd",
        "BitwiseXor",
        "BitShift",
        "Equal",
        "Less",
        "GreaterOrEqual",
    ],
)
def test_binary(fold, kind):
    variants = {
        "Mod": [{"fmod": 0}, {"fmod": 1}],
        "BitShift": [{"direction": "LEFT"}, {"direction": "RIGHT"}],
    }
    random, folded = np.random.default_rng(0), 0
    for dtype, attributes in itertools.product(TYPES, variants.get(kind, [{}])):
        pairs = random.choice(samples(dtype), (150, 2))
        if kind in ("Div", "Mod") and np.dtype(dtype).kind != "f":
            pairs = pairs[~np.isin(pairs[:, 1], [0, -1])]  # These stop the process.
        folded += compare(fold, [(kind, pair[:, None], attributes) for pair in pairs])
    assert folded > 100


@pytest.mark.parametrize(
    "kind",
    ["Neg", "Abs", "Sign", "Not", "BitwiseNot", "Floor", "Ceil", "Round", "Sqrt", "Reciprocal"],
)
def test_unary(fold, kind):
    assert sum(compare(fold, [(kind, [x], {}) for x in samples(dtype)]) for dtype in TYPES) > 10


def test_cast(fold):
    for source, target in itertools.product(TYPES, TYPES):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        assert compare(fold, [("Cast", [x], {"to": to}) for x in samples(source)]) > 5


def test_every_half(fold):
    halves = -np.arange(0x7C01, dtype=np.uint16).view(np.float16)
    assert compare(fold, [("Cast", [halves.astype(np.float32)], {"to": 10})]) == 1
    assert compare(fold, [("Cast", [part], {"to": 1}) for part in np.array_split(halves, 32)]) == 32


@pytest.mark.parametrize(
    "body",
    ["c = Cast<to=10>(w) y = Mul(x, c)", "a = Sin(x) b = Transpose(a) c = Transpose(b) y = Sin(c)"],
)
def test_halves_are_rounded_where_they_were(fold, body):
    x, w = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)
    fold(parse(f"(float16[8, 8] x) => (float16[8, 8] y) {{ {body} }}", w=w), {"x": x.astype("f2")})


def test_where_and_range(fold):
    for dtype in ("i8", "f4"):
        picks = [("Where", [c, x, x * 0], {}) for x in samples(dtype)[:20] for c in (True, False)]
        assert compare(fold, picks) > 20
        bounds = itertools.product([-3, 0, 0.5, 4], [-7, 0, 9.5, 10], [1, 3, -2])
        assert compare(fold, [("Range", np.array(each).astype(dtype), {}) for each in bounds]) > 20
