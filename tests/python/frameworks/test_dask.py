import dask
import dask.array as da
import numpy as np
import pytest
from chains import MAKERS

import restride as rs


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(random, array):
    """Cut anywhere, also into empty blocks."""
    cuts = [np.sort(random.integers(0, n + 1, random.integers(3))) for n in array.shape]
    return da.from_array(
        array,
        [tuple(np.diff([0, *each, n]).tolist()) for each, n in zip(cuts, array.shape, strict=True)],
    )


def refuse_to_compute(*_arguments, **_keywords):
    raise AssertionError("it must stay lazy")


def random_call(random, x):
    axis, other = random.permutation(x.ndim)[:2].tolist()
    kind = random.integers(5)
    if kind == 0:
        axes = [None, axis, (axis, other - x.ndim), []][random.integers(4)]
        return lambda v, _: rs.reverse(v, axes), np.array(0)
    if kind == 1:
        lengths = random.integers(0, x.shape[axis] + 1, x.shape[other])
        return lambda v, n: rs.reverse_sequence(v, n, axis, other), lengths
    if kind == 2:
        which = random.integers(x.shape[axis])
        return lambda v, _: rs.unpack(v, axis)[which], np.array(0)
    batch_dims = int(random.integers(axis + 1)) if kind == 3 else 0
    mode = random.choice(["raise", "clip", "wrap"])
    reach = x.shape[axis] * (1 if mode == "raise" else 3)
    shape = (*x.shape[:batch_dims], *random.integers(0, 5, random.integers(3)))
    indices = np.asarray(random.integers(-reach, reach, shape))
    return lambda v, i: rs.gather(v, i, axis, batch_dims=batch_dims, mode=mode), indices


def test_any_chunking():
    for seed in range(300):
        random = np.random.default_rng(seed)
        x = random.integers(0, 999, random.integers(1, 7, random.integers(2, 4)), np.int16)
        call, second = random_call(random, x)
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = call(chunked(random, x), chunked(random, second) if seed % 2 else second)
        expected = call(x, second)
        assert (lazy.dtype, lazy.shape) == (expected.dtype, expected.shape), seed
        assert lazy.compute().tolist() == expected.tolist(), seed
        if lazy.ndim:
            assert lazy.blocks[0].compute().shape[0] == lazy.chunks[0][0], seed


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_every_operator(maker):
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.integers(0, 999, random.integers(1, 5, 3), np.int16)
        call, expected = maker(random, x)
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = call(chunked(random, x))
        assert (lazy.dtype, lazy.shape) == (expected.dtype, expected.shape), seed
        assert lazy.compute().tolist() == expected.tolist(), seed


def test_errors():
    x = da.arange(10, chunks=3)
    with pytest.raises(ValueError, match="axis is 1"):
        rs.reverse(x, 1)
    with pytest.raises(IndexError, match="is 10, but axis 0 of x has 10 entries"):
        rs.gather(x, [10]).compute()
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        rs.reverse(x[x > 2])


def test_no_large_array_is_joined_unasked():
    x = da.arange(200, chunks=50, dtype="i8")
    with dask.config.set({"array.chunk-size": "1KiB"}):
        with pytest.raises(ValueError, match=r"roll: it would join 1\.56 kiB into one block"):
            rs.roll(x, 1)
        assert rs.roll(x.rechunk(-1), 1)[0].compute() == 199


def test_memory_maps(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(6))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", x.dtype, x.shape)
    rs.reverse(x, out=out).flush()
    assert (
        np.load(tmp_path / "y.npy").tolist() == rs.reverse(da.from_array(x, 4)).compute().tolist()
    )
    with pytest.raises(ValueError, match="read-only"):
        rs.reverse(out, out=x)
