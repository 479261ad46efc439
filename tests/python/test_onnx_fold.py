"""What folding does to a model, and what it leaves."""

import numpy as np
import onnx
import pytest
from models import assert_same, kinds, numbers, parse, run
from onnx import TensorProto, helper

WEIGHT = numbers(64, 48)


def weights_of(model):
    return [tuple(t.dims) for t in model.graph.initializer if np.prod(t.dims) > 100]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a = Transpose<perm=[1,2,0]>(x) y = Transpose<perm=[1,2,0]>(a)", ["Transpose"]),
        ("a = Transpose(x) b = Transpose(a) y = Relu(b)", ["Relu"]),
        ("a = Flatten(x) b = Unsqueeze(a, one) y = Reshape(b, split)", ["Reshape"]),
        ("a = Flatten(x) s = Shape(x) b = Reshape(a, s) y = Relu(b)", ["Relu"]),
        ("a = Slice(x, one, far, one) y = Slice(a, one, far, zero)", ["Slice"]),
        ("a = Slice(x, one, far, zero) y = Slice(a, one, two, zero)", ["Slice"]),
        (
            "a = Slice(x, zero, far, zero) b = Cast<to=1>(a) c = Expand(b, one) y = Relu(c)",
            ["Relu"],
        ),
        ("a = Relu(x) b = Relu(x) y = Add(a, b)", ["Relu", "Add"]),
        ("a = Concat<axis=1>(x, x) y = Concat<axis=1>(a, x)", ["Concat"]),
        (
            "r = Relu(x) s = Shape(r) n = Gather(s, zero) "
            "t = Concat<axis=0>(n, two, twelve) y = Reshape(r, t)",
            ["Relu", "Reshape"],
        ),
        ("y = Identity(x)", ["Identity"]),
    ],
)
def test_chains(fold, body, left):
    lists = {"zero": [0], "one": [1], "two": [2], "twelve": [12], "far": [2**63 - 1]}
    model = parse(
        f"(float[n, 4, 6] x) => (float[a, b, c] y) {{ {body} }}", split=[-1, 3, 8], **lists
    )
    assert kinds(fold(model, {"x": numbers(3, 4, 6)}, {"x": numbers(1, 4, 6)})) == left


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("h = MatMul(x, w)", (6, 2)),
        ("h = Conv<strides=[2]>(x, w)", (2, 4, 3)),
        ("h = MaxPool<kernel_shape=[2]>(x)", (1,)),
        ("h = LayerNormalization(x, w)", (6,)),
        ("h = ReduceMean(x, axes)", (1,)),
        (
            "u = Transpose<perm=[1,0,2]>(x) a, "
            "b = GRU<hidden_size=6>(u, w, w) h = Transpose<perm=[1,0,2]>(b)",
            (1, 18, 6),
        ),
    ],
)
def test_shapes_flow_through_layers_with_a_dynamic_batch(fold, layer, shape):
    chain = "s = Shape(h) n = Gather(s, zero) t = Concat<axis=0>(n, rest) y = Reshape(h, t)"
    model = parse(
        f"(float[n, 4, 6] x) => (float[n, m] y) {{ {layer} {chain} }}",
        w=numbers(*shape),
        axes=[1],
        zero=[0],
        rest=[-1],
    )
    folded = fold(model, {"x": numbers(3, 4, 6)}, {"x": numbers(1, 4, 6)})
    assert not {"Shape", "Gather", "Concat"} & {*kinds(folded)}


def test_an_empty_batch_still_runs(fold):
    chain = "s = Shape<end=2>(x) m = Mul(s, f) t = Concat<axis=0>(m, two) y = Reshape(x, t)"
    model = parse(f"(float[n, m, 4] x) => (float[a, b, c] y) {{ {chain} }}", two=[2], f=[1, 2])
    fold(model, {"x": numbers(0, 3, 4)}, {"x": numbers(2, 3, 4)})


def test_extents_of_one_name_are_not_taken_to_be_equal(fold):
    model = parse(
        "(float[n, n] x, float[n] z) => (int64[2] a, int64[1] b) "
        "{ t = Transpose(x) a = Shape(t) b = Shape(z) }"
    )
    fold(model, {"x": numbers(2, 3), "z": numbers(4)})


def test_a_stale_declared_shape_is_not_believed(fold):
    model = parse("(float[n] x) => (int64[1] y) <float[1] h> { h = Softmax(x) y = Shape(h) }")
    assert run(fold(model), {"x": numbers(3)})[0].tolist() == [3]


@pytest.mark.parametrize("node", ["Tile(s, n)", "Expand(s, n)", "ConstantOfShape(n)"])
def test_a_scalar_is_not_blown_up(fold, node):
    weights = {"s": np.float32([[1]]), "n": [10**6, 10**6], "i": [0, 0], "j": [1, 1]}
    assert len(kinds(fold(parse(f"() => (float[a, b] y) {{ y = {node} }}", **weights)))) == 1
    assert "would grow by 39999999999" in fold.reasons
    sliced = parse(f"() => (float[a, b] y) {{ t = {node} y = Slice(t, i, j) }}", **weights)
    assert len(kinds(fold(sliced))) == 2


def test_a_weight_with_a_live_reader_stays_once(fold):
    model = parse(
        "(int64[n] i) => (float[n, 64] y) { e = Gather(w, i) t = Transpose(w) y = MatMul(e, t) }",
        w=WEIGHT,
    )
    assert weights_of(fold(model, {"i": np.array([1, 5])})) == [(64, 48)]
    assert "would grow by 12288 bytes" in fold.reasons


def test_a_weight_goes_with_its_last_reader(fold):
    model = parse(
        "(float[n, 48] x) => (float[n, 64] y) { t = Transpose(w) y = MatMul(x, t) }", w=WEIGHT
    )
    folded = fold(model, {"x": numbers(2, 48)})
    assert (kinds(folded), weights_of(folded)) == (["MatMul"], [(48, 64)])


def test_the_slices_of_a_weight_replace_it_together(fold):
    body = "a = Slice(w, z, h) b = Slice(w, h, e) c = Concat<axis=0>(b, a) y = MatMul(c, x)"
    model = parse(f"(float[48] x) => (float[64] y) {{ {body} }}", w=WEIGHT, z=[0], h=[30], e=[64])
    folded = fold(model, {"x": numbers(48)})
    assert (kinds(folded), weights_of(folded)) == (["MatMul"], [(64, 48)])


def test_equal_weights_are_shared_and_others_are_not(fold):
    other = WEIGHT.copy()
    other[-1, -1] = 0
    model = parse(
        "(float[48] x) => (float[64, 48] y) { y = Sum(x, a, b, c) }", a=WEIGHT, b=other, c=WEIGHT
    )
    assert len(weights_of(fold(model, {"x": numbers(48)}))) == 2


def test_a_quantised_weight_stays_quantised(fold):
    model = parse(
        "(float[48] x) => (float[64] y) { f = DequantizeLinear(w, s) y = MatMul(f, x) }",
        w=WEIGHT.astype(np.int8),
        s=np.float32(0.5),
    )
    folded = fold(model, {"x": numbers(48)})
    assert kinds(folded) == ["DequantizeLinear", "MatMul"]
    assert folded.graph.initializer[0].data_type == TensorProto.INT8


OVERRIDABLE = (
    "(float[48] x, float[64, 48] w) => (float[64] y) { t = Transpose(w) y = MatMul(x, t) }"
)


def test_an_initializer_that_is_an_input_may_be_overridden(fold):
    model = parse(OVERRIDABLE, w=WEIGHT)
    folded = fold(model, {"x": numbers(48)}, {"x": numbers(48), "w": -WEIGHT})
    assert folded.graph.input == model.graph.input
    assert "callers may override" in fold.reasons
    frozen = fold(model, {"x": numbers(48)}, freeze_initializers=True)
    assert (kinds(frozen), len(frozen.graph.input)) == (["MatMul"], 1)


def test_in_ir_3_it_is_a_constant(fold):
    folded = fold(parse(OVERRIDABLE, opset=9, ir=3, w=WEIGHT), {"x": numbers(48)})
    assert (folded.ir_version, kinds(folded)) == (3, ["MatMul"])
    assert [value.name for value in folded.graph.input] == ["x", "t"]


def test_a_slice_that_feeds_two_more(fold):
    body = (
        "a = Slice(x, one, nine, zero, two) "
        "y = Slice(a, one, nine, zero) z = Slice(a, one, two, one)"
    )
    model = parse(
        f"(float[n, 3] x) => (float[a, b] y, float[c, d] z) {{ {body} }}",
        zero=[0],
        one=[1],
        two=[2],
        nine=[9],
    )
    folded = fold(model, *({"x": numbers(rows, 3)} for rows in (1, 4, 7, 12)))
    assert kinds(folded) == ["Slice", "Slice"]


BRANCHES = """
    then_branch = a () => (float[48, 64] r) { u = Transpose(w) r = Add(u, h) },
    else_branch = b () => (float[48, 64] r) { r = Identity(h) }"""


def test_subgraphs_fold_and_keep_what_they_capture(fold):
    model = parse(
        f"(float[48, 64] x, bool c) => (float[48, 64] y) {{ h = Neg(x) y = If<{BRANCHES}>(c) }}",
        w=WEIGHT,
    )
    folded = fold(model, *({"x": numbers(48, 64), "c": np.array(c)} for c in (True, False)))
    assert kinds(folded) == ["Neg", "If", "Add", "Identity"]


@pytest.mark.parametrize(("condition", "left"), [(True, ["Neg", "Add"]), (False, ["Neg"])])
def test_an_if_on_a_constant_is_inlined(fold, condition, left):
    model = parse(
        f"(float[48, 64] x) => (float[48, 64] y) {{ h = Neg(x) y = If<{BRANCHES}>(c) }}",
        w=WEIGHT,
        c=condition,
    )
    assert kinds(fold(model, {"x": numbers(48, 64)})) == left


def test_inlined_names_do_not_collide(fold):
    def branch(source, target):
        inner = f"g () => (float[2] r) {{ [same] u = Relu({source}) [other] r = Neg(u) }}"
        return f"{target} = If<then_branch={inner}, else_branch={inner}>(c)"

    model = parse(
        f"(float[2] x) => (float[2] y) {{ {branch('x', 'h')} {branch('h', 'y')} }}", c=True
    )
    assert kinds(fold(model, {"x": numbers(2)})) == ["Relu", "Neg"] * 2


def test_a_branch_that_is_never_taken_may_be_wrong(fold):
    branches = (
        "then_branch = a () => (float[2] r) { r = Reshape(x, five) }, "
        "else_branch = b () => (float[2] r) { r = Neg(x) }"
    )
    model = parse(f"(float[2] x, bool c) => (float[2] y) {{ y = If<{branches}>(c) }}", five=[5])
    assert "Reshape" in kinds(fold(model))
    assert "must hold the 2 elements" in fold.reasons


def test_a_loop_s_state_may_change_its_shape(fold):
    body = """g (int64 i, bool c, float[1] s) => (bool d, float[n] t) {
        d = Identity(c) n = Shape(s) f = Cast<to=1>(n) k = Add(two, two)
        t = Concat<axis=0>(s, f, k, h) }"""
    model = parse(
        f'(float[1] x) => (float[n] y) {{ h = Neg(x) y = Loop<body={body}>(times, "", x) }}',
        times=3,
        two=np.float32([2]),
    )
    model.graph.node[1].attribute[0].g.input[2].type.tensor_type.shape.dim[0].Clear()
    assert "Add" not in kinds(fold(model, {"x": numbers(1)}))


def test_a_local_function_keeps_its_constants(fold):
    function = (
        '<domain: "local", opset_import: ["": 18]> F (a) => (b) '
        "{ k = Constant<value_float=2.0>() b = Mul(a, k) }"
    )
    model = parse("(float[2] x) => (float[2] y) { t = Identity(x) y = local.F(t) }", more=function)
    assert fold(model, {"x": numbers(2)}).functions == model.functions


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        ("Slice(x, a, b, c, a)", {"a": [-1], "b": [2**63 - 1], "c": [0]}),
        ("ReverseSequence(x, n)", {"n": [0, 2]}),
        ('Pad<mode="reflect">(x, p)', {"p": [0, 3, 0, 0]}),
        ("Pow(x, e)", {"e": np.float32(0.3)}),
        ("Sqrt(x)", {}),
        ("Div(z, z)", {"z": np.zeros((1, 1), np.float32)}),
    ],
)
def test_what_runtimes_differ_on_is_left(fold, node, weights):
    model = parse(f"() => (float[a, b] y) {{ y = {node} }}", x=numbers(2, 2), **weights)
    assert len(kinds(fold(model))) == 1
    assert "runtimes differ" in fold.reasons or "shape is not known" in fold.reasons


def test_a_bad_index_is_left_with_its_reason(fold):
    assert kinds(fold(parse("() => (float[1] y) { y = Gather(x, i) }", x=numbers(2), i=[2]))) == [
        "Gather"
    ]
    assert "indices[0] is 2" in fold.reasons


def test_random_nodes_are_not_shared(fold):
    model = parse(
        "(float[2] x) => (float[2] y) { a = RandomNormalLike(x) "
        "b = RandomNormalLike(x) y = Sub(a, b) }"
    )
    assert len(kinds(fold(model))) == 3


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Reshape(x, s)", r"Reshape: shape is \[5\], but must hold the 6 elements"),
        ("Transpose<perm=[0]>(x)", "must name each of the 2 axes"),
        ("Gather(x)", "its input 1 is missing"),
        ("Concat(x, x)", "its axis is missing"),
    ],
)
def test_a_malformed_node_is_named(fold, node, message):
    with pytest.raises(ValueError, match=f'node "culprit": .*{message}'):
        fold(parse(f"(float[2, 3] x) => (float[n] y) {{ [culprit] y = {node} }}", s=[5]))
    assert not fold.target.exists()


def test_input_shapes(fold):
    model = parse(
        "(float[n, m, 2] x) => (float[n, m, 2] y, int64[3] s) { y = Relu(x) s = Shape(y) }"
    )
    folded = fold(model, {"x": numbers(5, 3, 2)}, input_shapes={"x": (5, None, 2)})
    for value in (folded.graph.input[0], folded.graph.output[0]):
        assert [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim] == [5, "m", 2]
    assert kinds(fold(model, input_shapes={"x": (5, 3, 2)})) == ["Relu"]
    with pytest.raises(ValueError, match=r'\(5, 3, 3\) does not fit the input "x"'):
        fold(model, input_shapes={"x": (5, 3, 3)})
    with pytest.raises(ValueError, match='there is no input "z", only: "x"'):
        fold(model, input_shapes={"z": (1,)})


@pytest.mark.parametrize("opset", [8, 99])
def test_an_unknown_opset_is_left_whole(fold, opset):
    model = parse("() => (float[1, 2] y) { y = Transpose(w) }", opset=opset, w=numbers(2, 1))
    assert kinds(fold(model, valid=False)) == ["Transpose"]
    assert f"opset is {opset}" in fold.reasons


@pytest.mark.parametrize("start", ["x", "w"])
def test_a_deep_chain_out_of_order(fold, start):
    count = 20_000
    model = parse("(float[64, 48] x) => (float[a, b] y) { y = Relu(last) }", w=WEIGHT, s=[48, 64])
    names = [start, *(f"v{i}" for i in range(count - 1)), "last"]
    for i in reversed(range(count)):
        inputs = [names[i], "s"] if i % 2 else [names[i]]
        model.graph.node.append(
            helper.make_node("Reshape" if i % 2 else "Neg", inputs, [names[i + 1]])
        )
    folded = fold(model)
    assert len(kinds(folded)) == (1 if start == "w" else count // 2 + 2)
    assert_same(run(folded, {"x": WEIGHT}), [WEIGHT.reshape(48, 64)])


def test_a_faulty_branch_is_not_shown_to_the_runtime(fold):
    branches = """
        then_branch = a () => (float[2] r) {
            n = Add(two, one) z = ConstantOfShape(n) r = Add(x, z) },
        else_branch = b () => (float[2] r) { r = Neg(x) }"""
    model = parse(
        f"(float[2] x, bool c) => (float[2] y) {{ y = If<{branches}>(c) }}", one=[1], two=[2]
    )
    fold(model, {"x": numbers(2), "c": np.array(False)})


def test_small_folds_do_not_add_up(fold):
    model = parse("(int64[n] i) => (float[n, 256] y) { y = Gather(w, i) }", w=numbers(300, 256))
    for row in range(300):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([row]), f"i{row}"))
        model.graph.node.append(helper.make_node("Gather", ["w", f"i{row}"], [f"r{row}"]))
        model.graph.output.append(helper.make_tensor_value_info(f"r{row}", 1, [1, 256]))
    fold(model)
    assert fold.report.after.bytes < fold.report.before.bytes + 70_000


def test_a_hash_of_an_extent_overflows_as_it_did(fold):
    body = "n = Shape(x) m = Mul(n, k) a = Cast<to=6>(m) y = Cast<to=7>(a)"
    fold(parse(f"(float[n] x) => (int64[1] y) {{ {body} }}", k=[1103515245]), {"x": numbers(3)})


def test_an_output_may_be_listed_twice(fold):
    fold(parse("(float[2] x) => (float[2] y, float[2] y) { y = Identity(x) }"), {"x": numbers(2)})


def test_a_long_argument_stays_in_the_model_s_own_file(fold):
    parts = ", ".join(f"p{i}" for i in range(200))
    model = parse(f"(float[200] x) => (float[1] p7) {{ {parts} = Split(x, s) }}", s=[1] * 200)
    fold(model, {"x": numbers(200)}, external_data=True)


def test_each_part_of_a_split_weight(fold):
    body = "t = Transpose(w) a, b = Split<num_outputs=2>(t) y = Sum(x, b, x) z = Mul(a, x)"
    folded = fold(
        parse(f"(float[1] x) => (float[24, 64] y, float[24, 64] z) {{ {body} }}", w=WEIGHT),
        {"x": numbers(1)},
    )
    assert kinds(folded) == ["Sum", "Mul"]


def test_rms_normalization_gives_the_type_of_its_scale(fold):
    model = parse(
        "(float16[2] x, float[2] s) => (float16[2] y) { "
        "n = RMSNormalization(x, s) y = Cast<to=10>(n) }",
        opset=23,
    )
    assert kinds(fold(model)) == ["RMSNormalization", "Cast"]
