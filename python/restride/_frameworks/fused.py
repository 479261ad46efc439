"""Fused functions on other libraries' arrays."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any

from restride._frameworks import Call, dlpack, library_of
from restride._native import Trace, Value


def _outs(out: Any, many: bool) -> list[Any]:
    return [] if out is None else list(out) if many and isinstance(out, list | tuple) else [out]


def is_writable(out: Any, many: bool) -> bool:
    return all(map(dlpack.has_values, _outs(out, many)))


def run_trace(
    trace: Trace, wanted: Sequence[Value], out: Any, many: bool, like: Any
) -> tuple[Any, ...]:
    """In one pass. `like` is one of the watched arrays."""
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


def replay(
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
