"""Fused functions on other libraries' arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from restride._frameworks import Call, dlpack, library_of
from restride._native import Trace, Value


def _replay(trace: Trace, sources: Mapping[int, Any], wanted: Sequence[Value]) -> list[Any]:
    """Calls the operators one by one, so that each array's own library sees them."""
    arrays = dict(sources)

    def array_of(value: Value) -> Any:
        if value._number not in arrays:
            arrays[value._number] = trace.contents(value)
        return arrays[value._number]

    for name, inputs, attributes, outputs in trace.nodes():
        settings = tuple(array_of(each) if isinstance(each, Value) else each for each in attributes)
        call = Call(name, [*map(array_of, inputs)], settings, None)
        results = call.run() if call.has_many_results else (call.run(),)
        arrays.update(zip((each._number for each in outputs), results, strict=True))
    return [*map(array_of, wanted)]


def run_trace(
    trace: Trace,
    sources: Mapping[int, Any],
    wanted: Sequence[Value],
    out: Any,
    many: bool,
    can_fuse: bool,
    like: Any,
) -> tuple[Any, ...]:
    """`sources` has the watched arrays, by their values' numbers. `like` is one of them."""
    outs = [] if out is None else list(out) if many and isinstance(out, list | tuple) else [out]
    if can_fuse and out is None:
        library = library_of(like)
        if not hasattr(library, "wrap"):
            return trace.run(wanted, None, many, True)
        return tuple(library.wrap(each, like) for each in trace.run(wanted, None, many, False))
    if can_fuse and all(map(dlpack.has_values, outs)):
        views = [(library.memory(each) if (library := library_of(each)) else each) for each in outs]
        trace.run(wanted, views if isinstance(out, list | tuple) else views[0], many, False)
        for each in outs:
            if hasattr(library := library_of(each), "note_change"):
                library.note_change(each)
        return tuple(outs)

    results = _replay(trace, sources, wanted)
    if out is not None and len(outs) != len(results):
        raise ValueError(f"fuse: out has {len(outs)} arrays, but there are {len(results)} results")
    # A result is new even where the function returned its argument, and so safe to copy from.
    copy = Call("copy", [], (), None)
    for i, value in enumerate(wanted):
        if value._number in sources:
            results[i] = copy.but(inputs=[results[i]]).run()
    pairs = zip(results, outs, strict=False)
    return tuple(copy.but(inputs=[each], out=to).run() for each, to in pairs) or tuple(results)
