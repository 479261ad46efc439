import array_api_strict
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import restride as rs
from restride._frameworks import jax as binding

X = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
CALLS = {
    "reverse_sequence": (lambda x, n: rs.reverse_sequence(x, n, 1), [0, 4, 2]),
    "time first": (lambda x, n: rs.reverse_sequence(x, n, 0, -1), [3, 2]),
    "reverse": (lambda x, _: rs.reverse(x, (0, -1)), 0),
    "gather": (lambda x, i: rs.gather(x, i, 1), [[1, -1], [0, 0]]),
    "batches": (lambda x, i: rs.gather(x, i, -1, batch_dims=-1, mode="wrap"), [[5], [0], [-3]]),
    "clip": (lambda x, i: rs.gather(x, i, mode="clip"), [-1, 9]),
    "unpack": (lambda x, _: rs.unpack(x, 1)[2], 0),
    "fused": (rs.fuse(lambda x, i: rs.gather(rs.reverse(x), i)), [1, 1]),
}
each_call = pytest.mark.parametrize(("call", "second"), CALLS.values(), ids=CALLS)


@each_call
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
def test_eager_and_jit(call, second, dtype):
    x = jnp.asarray(X, dtype)
    expected = call(np.asarray(x), np.array(second))
    for result in (
        call(x, second),
        call(x, jnp.array(second)),
        jax.jit(call)(x, jnp.array(second)),
        jax.jit(lambda x: call(x, second))(x),
    ):
        assert isinstance(result, jax.Array)
        assert (result.dtype, result.tolist()) == (expected.dtype, expected.tolist())


@each_call
def test_gradients(call, second):
    check_grads(lambda x: call(x, second), (jnp.asarray(X),), order=2, eps=0.5)


@each_call
@pytest.mark.parametrize("axes", [(1, None), (None, 0), (0, 0)])
def test_vmap(call, second, axes):
    xs, seconds = np.stack([X, -X]), np.stack([second, np.flip(second)])
    expected = [
        call(xs[i * (axes[0] is not None)], seconds[i * (axes[1] is not None)]) for i in (0, 1)
    ]
    arguments = [
        each[0] if axis is None else np.moveaxis(each, 0, axis)
        for each, axis in zip((xs, seconds), axes, strict=True)
    ]
    assert (
        jax.vmap(call, axes)(*map(jnp.asarray, arguments)).tolist() == np.stack(expected).tolist()
    )


@each_call
def test_the_decomposition_for_other_devices(call, second, monkeypatch):
    monkeypatch.setattr(
        binding,
        "_bind",
        lambda name, inputs, *rest: binding._decompose(*inputs, name=name, attributes=rest),
    )
    result = jax.jit(lambda x, i: call(x, i))(X, jnp.array(second))
    assert result.tolist() == call(X, np.array(second)).tolist()


def test_no_copy_on_the_cpu():
    x = jnp.zeros(1_000_000)
    assert binding.view(x).ctypes.data == x.unsafe_buffer_pointer()
    result = rs.copy(np.zeros(1_000_000, np.float32))
    assert binding.wrap(result, x).unsafe_buffer_pointer() == result.ctypes.data


def test_errors():
    x = jnp.asarray(X)
    with pytest.raises(Exception, match=r"indices\[0\] is 3"):
        jax.jit(rs.gather)(x, jnp.array([3])).block_until_ready()
    with pytest.raises(ValueError, match="axis is 3"):
        jax.jit(lambda x: rs.reverse(x, 3))(x)
    with pytest.raises(ValueError, match="does not fit"):
        jax.jit(lambda x: rs.gather(x, [2**32]))(x)
    with pytest.raises(TypeError, match=r"jax\.numpy has the others"):
        jax.jit(rs.transpose)(x)
    with pytest.raises(TypeError, match="there is no out"):
        rs.reverse(x, out=x)


def test_any_other_library_of_dlpack():
    x = array_api_strict.asarray(X.copy())
    for result in (rs.reverse(x), rs.fuse(rs.reverse)(x), rs.unpack(rs.pack([rs.reverse(x)]))[0]):
        assert type(result) is type(x)
        assert np.from_dlpack(result).tolist() == np.flip(X).tolist()
    assert rs.reverse(x, out=x) is x
    assert np.from_dlpack(x)[0, 0, 0] == 23


def test_gradients_with_jit_disabled():
    with jax.disable_jit():
        assert jax.grad(lambda x: rs.reverse(x)[0])(jnp.ones(3)).tolist() == [0, 0, 1]


def test_gradients_within_shard_map():
    mesh = jax.make_mesh((1,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
    rows = jax.sharding.PartitionSpec("i")
    flip = jax.shard_map(lambda x: rs.reverse(x, 1), mesh=mesh, in_specs=rows, out_specs=rows)
    assert jax.grad(lambda x: flip(x)[0, 0])(jnp.ones((1, 3))).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("call", [rs.reverse, jax.jit(rs.reverse)])
def test_keys_and_half_bytes_are_refused(call):
    for x in (jax.random.split(jax.random.key(0)), jnp.ones(2, jnp.int4)):
        with pytest.raises(TypeError, match=r"not plain bytes|key_data"):
            call(x)
