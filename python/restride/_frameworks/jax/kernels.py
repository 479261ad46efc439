"""The kernels within a compiled program, on the CPU, through XLA's foreign function interface."""

import ctypes
import mmap
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from restride._frameworks import Call

_HUGE_PAGE = 2 << 20
_libc = ctypes.CDLL(None)


def _ask_for_huge_pages(result: Any) -> None:
    """XLA's large buffers are new to the process, and their page faults cost more than the move."""
    if result.nbytes >= 2 * _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        before = -result.ctypes.data % _HUGE_PAGE
        start, size = result.ctypes.data + before, result.nbytes - before
        size -= size % _HUGE_PAGE
        _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)


def fill(call: Call, results: list[Any], mapped: int) -> None:
    """On NumPy's arrays, once for each position of the first `mapped` axes."""
    if mapped == 0:
        call.but(out=results if call.has_many_results else results[0]).run()
        return
    for i in range(len(results[0])):
        entry = call.with_operands([each[i % len(each), ...] for each in call.operands])
        fill(entry, [each[i, ...] for each in results], mapped - 1)


def check_values(call: Call, types: list[Any], mapped: int) -> Any:
    """Gives a zero, on which the program must depend or XLA drops the check."""
    hollow = call.without_bytes().with_indices([None] * len(call.indices))
    results = [np.empty(each.shape, "V0") for each in types]

    def callback(_context: Any, zero: Any, *indices: Any) -> None:
        fill(hollow.with_indices([*map(np.asarray, indices)]), results, mapped)
        np.asarray(zero)[()] = 0

    return buffer_callback(callback, jax.ShapeDtypeStruct((), np.int32))(*call.indices)


def run(call: Call, types: list[Any], mapped: int) -> list[Any]:
    hollow = call.without_operands()  # It outlives the trace.

    def callback(_context: Any, results: Any, *operands: Any) -> None:
        outs = [*map(np.asarray, results)]
        for each in outs:
            _ask_for_huge_pages(each)
        fill(hollow.with_operands([*map(np.asarray, operands)]), outs, mapped)

    return list(buffer_callback(callback, types)(*call.operands))
