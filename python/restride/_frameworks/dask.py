"""Dask's arrays. The kernels work within blocks, and Dask moves the blocks."""

import copy
import functools
import operator
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import format_bytes, parse_bytes

import restride as rs
from restride._frameworks import Call, dlpack


def is_readable(array: Any) -> bool:
    return False


def _meta(x: Any, rank: int) -> Any:
    return np.empty((0,) * rank, x.dtype)


def _without_empty_blocks(x: Any) -> Any:
    """Dask would take an axis of blocks (0, 1) for one that broadcasts."""
    return x.rechunk(tuple(tuple(filter(None, sizes)) or (0,) for sizes in x.chunks))


def _with_whole_axis(x: Any, axis: int) -> Any:
    """The other axes are cut finer, so that blocks stay about as large as they were."""
    if x.numblocks[axis] == 1:
        return x
    if x.size == 0:
        return x.rechunk({axis: -1})
    chunks = {each: -1 if each == axis else "auto" for each in range(x.ndim)}
    return x.rechunk(chunks, block_size_limit=int(np.prod(x.chunksize)) * x.itemsize)


def _reverse(x: Any, axis: Any) -> Any:
    axes = range(x.ndim) if axis is None else [int(each) % x.ndim for each in np.ravel(axis)]
    order = tuple(slice(None, None, -1 if each in axes else 1) for each in range(x.ndim))
    return (x.blocks[order] if order else x).map_blocks(
        rs.reverse, tuple(axes), meta=_meta(x, x.ndim)
    )


def _reverse_sequence(x: Any, lengths: Any, seq_axis: int, batch_axis: int) -> Any:
    seq_axis, batch_axis = seq_axis % x.ndim, batch_axis % x.ndim
    x = _with_whole_axis(x, seq_axis)
    axes = tuple(range(x.ndim))
    lengths = lengths.rechunk((x.chunks[batch_axis],))
    return da.blockwise(
        rs.reverse_sequence,
        axes,
        x,
        axes,
        lengths,
        (batch_axis,),
        seq_axis=seq_axis,
        batch_axis=batch_axis,
        meta=_meta(x, x.ndim),
    )


def _unpack_block(blocks: list[Any], axis: int) -> Any:
    return rs.unpack(blocks[0], axis)


def _unpack(x: Any, axis: int, num: int | None) -> tuple[Any, ...]:
    axis %= x.ndim
    axes, meta = tuple(range(x.ndim)), _meta(x, x.ndim - 1)
    results: list[Any] = []
    for number, count in enumerate(x.chunks[axis]):
        slab = x.blocks[(slice(None),) * axis + (number,)]
        parts = da.blockwise(
            _unpack_block, axes[:axis] + axes[axis + 1 :], slab, axes, axis=axis, meta=meta
        )
        results += [parts.map_blocks(operator.getitem, i, meta=meta) for i in range(count)]
    return tuple(results)


def _pick(block: Any, indices: Any, first: Any, *, axis: int, extent: int, mode: str) -> Any:
    """Which of the indices fall into this block, and the entries that they name."""
    # Elements of no bytes are free to gather, and the indices are checked all the same.
    rs.gather(
        np.empty((1,) * axis + (extent,), "V0"),
        indices,
        axis,
        mode="raise" if mode == "raise" else "clip",
    )
    wide = indices.ravel().astype(np.uint64 if indices.dtype.kind == "u" else np.int64)
    places = (np.clip(wide, 0, extent - 1) if mode == "clip" else wide % extent).astype(
        np.int64
    ) - first[0]
    (own,) = np.nonzero((places >= 0) & (places < block.shape[axis]))
    return own, rs.gather(block, places[own], axis), indices.shape


def _merge_picks(picks: list[Any], axis: int) -> Any:
    owners, entries, shapes = zip(*picks, strict=True)
    order = np.argsort(np.concatenate(owners))
    return rs.gather(rs.concat(entries, axis), order.reshape(shapes[0]), axis)


def _gather(x: Any, indices: Any, axis: int, batch_dims: int, mode: str) -> Any:
    axis %= x.ndim
    batch_dims += indices.ndim if batch_dims < 0 else 0
    axes = tuple(range(x.ndim))
    picked = tuple(range(x.ndim, x.ndim + indices.ndim - batch_dims))
    result = axes[:axis] + picked + axes[axis + 1 :]
    meta = _meta(x, len(result))
    if batch_dims > 0 or x.numblocks[axis] == 1 or x.shape[axis] == 0:
        x = _with_whole_axis(x, axis)
        indices = indices.rechunk(dict(enumerate(x.chunks[:batch_dims]))) if batch_dims else indices
        return da.blockwise(
            rs.gather,
            result,
            x,
            axes,
            indices,
            axes[:batch_dims] + picked,
            axis=axis,
            batch_dims=batch_dims,
            mode=mode,
            concatenate=True,
            meta=meta,
        )
    # The axis may be far too long for one block, so each block serves the indices that fall in it.
    firsts = da.from_array(np.cumsum((0, *x.chunks[axis][:-1])), chunks=1)
    picks = da.blockwise(
        _pick,
        (axis, *result),
        x,
        axes,
        indices,
        picked,
        firsts,
        (axis,),
        axis=axis,
        extent=x.shape[axis],
        mode=mode,
        align_arrays=False,
        adjust_chunks={axis: 1},
        meta=_meta(x, len(result) + 1),
    )
    return da.blockwise(_merge_picks, result, picks, (axis, *result), axis=axis, meta=meta)


_BLOCK_BY_BLOCK: dict[str, Any] = {
    "reverse_sequence": _reverse_sequence,
    "reverse": _reverse,
    "gather": _gather,
    "unpack": _unpack,
}


def _run_on_blocks(call: Call, *blocks: Any) -> Any:
    results = call.but(inputs=list(blocks)).run()
    return results if call.has_many_results else (results,)


def _in_one_block(call: Call, shapes: list[Any]) -> Any:
    """Serves any operator, as one task on whole arrays."""
    x = call.inputs[0]
    sizes = [each.nbytes for each in call.inputs if each.npartitions > 1]
    limit = parse_bytes(dask.config.get("array.chunk-size"))
    if sum(sizes) > limit:
        raise ValueError(
            f"{call.name}: it would join {format_bytes(sum(sizes))} into one block, but"
            f" array.chunk-size is {format_bytes(limit)}. Allow that with rechunk(-1), or use the"
            " function of dask.array."
        )
    # The task runs later, when the caller may have changed a list among the attributes.
    hollow = call.but(inputs=[], attributes=copy.deepcopy(call.attributes))
    parts = dask.delayed(functools.partial(_run_on_blocks, hollow))(*call.inputs)
    results = [
        da.from_delayed(parts[i], shape, meta=_meta(x, len(shape)))
        for i, shape in enumerate(shapes)
    ]
    return tuple(results) if call.has_many_results else results[0]


def apply(call: Call) -> Any:
    if call.out is not None:
        raise TypeError(f"{call.name}: a lazy result has no out. dask.array.store writes it.")
    inputs = [
        each if isinstance(each, da.Array) else da.from_array(dlpack.as_indexable(each))
        for each in call.inputs
    ]
    if any(np.isnan(each.size) for each in inputs):
        raise ValueError(
            f"{call.name}: the sizes of some blocks are unknown: call compute_chunk_sizes()"
        )
    shapes = call.but(inputs=inputs).result_shapes()
    if call.name not in _BLOCK_BY_BLOCK:
        return _in_one_block(call.but(inputs=inputs), shapes)
    inputs = [*map(_without_empty_blocks, inputs)]
    if call.name == "gather" and not isinstance(call.inputs[1], da.Array):
        inputs[1] = _in_useful_blocks(inputs[0], inputs[1], call.attributes[0])
    return _BLOCK_BY_BLOCK[call.name](*inputs, *call.attributes)


def _in_useful_blocks(x: Any, indices: Any, axis: int) -> Any:
    """So that a block of the result is about as large as one of `x`."""
    if indices.size == 0 or indices.ndim == 0:
        return indices
    entries = max(
        x.chunksize[axis], 2**20 // max(np.prod(x.chunksize) // max(x.chunksize[axis], 1), 1)
    )
    return indices.rechunk("auto", block_size_limit=int(entries) * indices.itemsize)
