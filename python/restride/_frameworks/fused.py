"""Fused functions on other libraries' arrays."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any

from restride._frameworks import Call, dlpack, gpu, library_of
from restride._native import Trace, Value, is_foreign


def _outs(out: Any, many: bool) -> list[Any]:
    return [] if out is None else list(out) if many and isinstance(out, list | tuple) else [out]


def watch(trace: Trace, array: Any) -> Value:
    library = library_of(array)
    if library.is_readable(array):
        return trace.refer_to(library.memory(array))
    if hasattr(library, "GPU") and library.GPU.can_fuse(array):
        trace.on_gpu = array
        return trace.refer_to(library.GPU.view(array))
    return trace.stand_in(array.dtype, tuple(array.shape))


def run(trace: Trace, wanted: Sequence[Value], out: Any, many: bool) -> tuple[Any, ...]:
    sources = {value._number: array for array, value in trace.watched()}
    modes = trace.gradient_modes
    can_fuse = not trace.has_stand_ins and not (
        any(modes) and any(getattr(each, "requires_grad", False) for each in sources.values())
    )
    if can_fuse and trace.on_gpu is not None and out is None:
        return gpu.run_trace(library_of(trace.on_gpu).GPU, trace, wanted, trace.on_gpu)
    if can_fuse and trace.on_gpu is None and all(map(dlpack.has_values, _outs(out, many))):
        # The results are of the first library that is not NumPy.
        like = next(filter(is_foreign, sources.values()), None)
        return _run_in_one_pass(trace, wanted, out, many, like)
    return _replay(trace, sources, modes, wanted, out, many)


def _run_in_one_pass(
    trace: Trace, wanted: Sequence[Value], out: Any, many: bool, like: Any
) -> tuple[Any, ...]:
    if out is None:
        library = library_of(like)
        if not hasattr(library, "wrap"):
            return trace.run(wanted, None, many, True)
        return tuple(library.wrap(each, like) for each in trace.run(wanted, None, many, False))
    outs = _outs(out, many)
    views = [(library.memory(each) if (library := library_of(each)) else each) for each in outs]
    trace.run(wanted, views if isinstance(out, list | tuple) else views[0], many, False)
    for each in outs:
        if hasattr(library := library_of(each), "note_change"):
            library.note_change(each)
    return tuple(outs)


def _call_operators(
    trace: Trace, sources: Mapping[int, Any], modes: Sequence[bool], wanted: Sequence[Value]
) -> list[Any]:
    arrays = dict(sources)

    def array_of(value: Value) -> Any:
        if value._number not in arrays:
            arrays[value._number] = trace.contents(value)
        return arrays[value._number]

    for (name, inputs, attributes, outputs), mode in zip_longest(trace.nodes(), modes):
        settings = tuple(array_of(each) if isinstance(each, Value) else each for each in attributes)
        call = Call(name, [*map(array_of, inputs)], settings, None)
        with nullcontext() if mode is None else sys.modules["torch"].set_grad_enabled(mode):
            results = call.run() if call.has_many_results else (call.run(),)
        arrays.update(zip((each._number for each in outputs), results, strict=True))
    return [*map(array_of, wanted)]


def _replay(
    trace: Trace,
    sources: Mapping[int, Any],
    gradient_modes: Sequence[bool],
    wanted: Sequence[Value],
    out: Any,
    many: bool,
) -> tuple[Any, ...]:
    """Calls the operators one by one, so that each array's own library sees them.

    `sources` has the watched arrays, by their values' numbers.
    """
    outs = _outs(out, many)
    results = _call_operators(trace, sources, gradient_modes, wanted)
    if out is not None and len(outs) != len(results):
        raise ValueError(f"fuse: out has {len(outs)} arrays, but there are {len(results)} results")
    # A result is new even where the function returned its argument, or one value twice.
    copy, taken = Call("copy", [], (), None), set(sources)
    for i, value in enumerate(wanted):
        if value._number in taken:
            results[i] = copy.but(inputs=[results[i]]).run()
        taken.add(value._number)
    pairs = zip(results, outs, strict=False)
    return tuple(copy.but(inputs=[each], out=to).run() for each, to in pairs) or tuple(results)
