"""Chains of operators in one pass over memory."""

from __future__ import annotations

import copy
import functools
import gc
import operator
import types
from collections.abc import Callable
from contextvars import ContextVar
from sys import modules
from typing import Any

from restride._native import Trace, Value, is_array, is_foreign

_tracing: ContextVar[_Call | None] = ContextVar("tracing", default=None)
_PLAIN = frozenset({bool, float, int, str, type(None)})


_ESCAPED = (
    "fuse: a value was kept where it cannot become an array. Return it, alone or in a tuple,"
    " list or dict, or store it in an argument's list or dict that already holds an array."
)


_is_value = functools.partial(type.__instancecheck__, Value)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _refill(container: Any, keys: Any, values: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        container.update(zip(keys, values, strict=True))
    else:
        container.extend(values)


def _replace(
    tree: Any,
    is_leaf: Callable[[Any], bool],
    change: Callable[[Any], Any],
    copies: list[tuple[Any, Any, list[Any]]] | None = None,
) -> Any:
    """Changes the leaves in nested containers. One without any stays itself.

    Each list or dict that had to be copied goes into `copies`, with its copy and what that holds.
    """
    if is_leaf(tree):
        return change(tree)
    if not isinstance(tree, (tuple, list, dict)):
        return tree
    old = tree.values() if isinstance(tree, dict) else tree
    new = [
        item if type(item) in _PLAIN else _replace(item, is_leaf, change, copies) for item in old
    ]
    if all(map(operator.is_, old, new)):
        return tree
    if isinstance(tree, tuple):
        return getattr(tree, "_make", type(tree))(new)
    twin = copy.copy(tree)
    _refill(twin, tree, new)
    if copies is not None:
        copies.append((tree, twin, _items(twin)))
    return twin


def _values_in(tree: Any) -> list[Value]:
    values: list[Value] = []
    _replace(tree, _is_value, values.append)
    return values


class _Call:
    """One call of a fused function, whose operators are recorded first and run afterwards."""

    def __init__(self, args: Any, kwargs: Any) -> None:
        self.trace = Trace()
        self.builds_a_graph = False
        self.gradient_modes: list[bool] = []  # PyTorch's, for each node.
        # The first array that is not NumPy's: the results are its library's.
        self._like: Any = None
        self._can_fuse = True
        self._gpu: Any = None
        self._watched: dict[int, tuple[Any, Value]] = {}
        self._copies: list[tuple[Any, Any, list[Any]]] = []
        self._args = _replace(args, is_array, self.watch, self._copies)
        self._kwargs = kwargs and _replace(kwargs, is_array, self.watch, self._copies)

    def watch(self, array: Any) -> Any:
        if isinstance(array, Value):
            self.builds_a_graph = True
            return array
        if id(array) not in self._watched:
            value = self._watch_foreign(array) if is_foreign(array) else self.trace.watch(array)
            self._watched[id(array)] = array, value
        return self._watched[id(array)][1]

    def _watch_foreign(self, array: Any) -> Value:
        from restride._frameworks import library_of

        library = library_of(array)
        if self._like is None:
            self._like = array
        if library.is_readable(array):
            return self.trace.watch(library.memory(array))
        if hasattr(library, "GPU") and library.GPU.can_fuse(array):
            self._like, self._gpu = array, library.GPU
            return self.trace.watch(library.GPU.view(array))
        self._can_fuse = False
        return self.trace.stand_in(array.dtype, tuple(array.shape))

    def run(self, wanted: list[Value], out: Any, many: bool) -> tuple[Any, ...]:
        if self._like is None and (out is None or (is_array(out) and not is_foreign(out))):
            return self.trace.run(wanted, out, many, False)
        from restride._frameworks import fused, gpu

        sources = {value._number: array for array, value in self._watched.values()}
        can_fuse = self._can_fuse and not (
            any(self.gradient_modes)
            and any(getattr(each, "requires_grad", False) for each in sources.values())
        )
        if self._gpu and can_fuse and out is None:
            return gpu.run_trace(self._gpu, self.trace, wanted, self._like)
        if can_fuse and not self._gpu and (out is None or fused.is_writable(out, many)):
            return fused.run_trace(self.trace, wanted, out, many, self._like)
        return fused.replay(self.trace, sources, self.gradient_modes, wanted, out, many)

    def record(self, function: Callable[..., Any], out: Any) -> tuple[Any, list[Value]]:
        """Returns what the function does, and the values in that."""
        token = _tracing.set(self)
        try:
            result = function(*self._args, **self._kwargs)
        except Exception:
            self.run([], None, True)  # A bad index in an earlier call would have come first.
            raise
        finally:
            _tracing.reset(token)
        if out is not None:
            result = _replace(
                result, is_array, lambda each: each if _is_value(each) else self.watch(each)
            )
        wanted = [result] if isinstance(result, Value) else _values_in(result)
        held = {*map(id, wanted), *[id(value) for _, value in self._watched.values()]}
        for _, twin, _ in self._copies:
            held.update(map(id, _values_in(twin)))
        if self.trace.live_values() > len(held):
            gc.collect()  # A cycle of the function's own objects may be all that holds it.
            if self.trace.live_values() > len(held):
                raise TypeError(_ESCAPED)
        return result, wanted

    def write_back(self) -> None:
        """Gives the caller's lists and dicts the changes that the function made to their copies."""
        for original, twin, before in self._copies:
            after = _items(twin)
            if len(after) != len(before) or not all(map(operator.is_, after, before)):
                _refill(original, twin, self._as_arrays(after[len(after) - len(twin) :]))

    def _as_arrays(self, items: list[Any]) -> list[Any]:
        known = {id(value): array for array, value in self._watched.values()}
        known |= {id(twin): original for original, twin, _ in self._copies}
        made = [value for value in _values_in(items) if id(value) not in known]
        known.update(zip(map(id, made), self.run(made, None, True), strict=True))
        return [
            known[id(item)]
            if id(item) in known
            else _replace(item, _is_value, lambda v: known[id(v)])
            for item in items
        ]


def watch_captured(array: Any) -> Any:
    """For another library's array that a fused function uses, but was not given."""
    if (call := _tracing.get()) is None:
        raise TypeError(_ESCAPED)
    return call.watch(array)


def note_gradient_mode(is_on: bool) -> None:
    if (call := _tracing.get()) is not None:
        call.gradient_modes += [is_on] * (call.trace.node_count() - len(call.gradient_modes))


def _is_traced_by(torch: Any) -> bool:
    return bool(torch.compiler.is_compiling() or torch._C._is_tracing())


def _as_new_results(result: Any, out: Any) -> Any:
    """For `torch.compile`, which drops each copy that is not needed."""
    from restride import copy as copy_array

    is_tensor = modules["torch"].is_tensor
    if out is None:
        return _replace(result, is_tensor, lambda each: each.clone().contiguous())
    results: list[Any] = []
    _replace(result, is_tensor, lambda each: results.append(each.clone()))
    outs = [out] if is_tensor(out) else out
    written = iter([copy_array(each, out=to) for each, to in zip(results, outs, strict=True)])
    return _replace(result, is_tensor, lambda _: next(written))


class Fused:
    """A function whose operators run together when it returns. See `fuse`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        functools.update_wrapper(self, function)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # By name where this has taken the function's place, as a decorator does.
        module = __import__(self._function.__module__, fromlist=["*"])
        name = getattr(self, "__qualname__", "")
        return name if getattr(module, name, None) is self else (Fused, (self._function,))

    def __call__(self, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        if "torch" in modules and _is_traced_by(modules["torch"]):
            return _as_new_results(self._function(*args, **kwargs), out)
        if out is None and _tracing.get():
            return self._function(*args, **kwargs)  # Becomes part of the caller's chain.
        call = _Call(args, kwargs)
        if call.builds_a_graph:
            if out is not None:
                raise TypeError("fuse: out is for arrays, but these are values of a graph")
            return self._function(*args, **kwargs)
        result, wanted = call.record(self._function, out)
        call.write_back()
        if isinstance(result, Value):
            return call.run(wanted, out, False)[0]
        arrays = iter(call.run(wanted, out, True))
        return _replace(result, _is_value, lambda _: next(arrays))

    def explain(self, *args: Any, out: Any = None, **kwargs: Any) -> str:
        """Say how a call would run, and move nothing."""
        call = _Call(args, kwargs)
        if call.builds_a_graph:
            raise TypeError("explain: needs arrays, but got values of a graph")
        result, wanted = call.record(self._function, out)
        return call.trace.explain(wanted, out, not isinstance(result, Value))


def fuse(function: Callable[..., Any]) -> Fused:
    """Run the operators that `function` calls as one pass over memory, with no temporaries.

    The function itself runs on every call, so control flow on anything but array data behaves as it
    would undecorated. Its array arguments, also those in lists, tuples and dicts, arrive as values:
    they have `shape` and `dtype` and take operators and basic indexing, but have no data. The fused
    function takes `out=`: one array, or one for each array that it returns.

    Data is read when the function returns, so it must not overwrite an argument or a large array
    that it has passed to an operator.
    """
    return Fused(function)
