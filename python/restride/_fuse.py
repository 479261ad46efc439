"""Chains of operators in one pass over memory."""

from __future__ import annotations

import copy
import functools
import gc
import operator
import types
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from restride._native import Trace, Value

_tracing = ContextVar("tracing", default=False)
_PLAIN = frozenset({bool, float, int, str, type(None)})


_ESCAPED = (
    "fuse: a value was kept where it cannot become an array. Return it, alone or in a tuple,"
    " list or dict, or store it in an argument's list or dict that already holds an array."
)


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
    kinds: type | tuple[type, ...],
    change: Callable[[Any], Any],
    copies: list[tuple[Any, Any, list[Any]]] | None = None,
) -> Any:
    """Changes the leaves of those kinds in nested containers. One without any stays itself.

    Each list or dict that had to be copied goes into `copies`, with its copy and what that holds.
    """
    if isinstance(tree, kinds):
        return change(tree)
    if not isinstance(tree, (tuple, list, dict)):
        return tree
    old = tree.values() if isinstance(tree, dict) else tree
    new = [item if type(item) in _PLAIN else _replace(item, kinds, change, copies) for item in old]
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
    _replace(tree, Value, values.append)
    return values


class _Call:
    """One call of a fused function, whose operators are recorded first and run afterwards."""

    def __init__(self, args: Any, kwargs: Any) -> None:
        import numpy as np

        self._arrays = np.ndarray
        self.trace = Trace()
        self.builds_a_graph = False
        self._watched: dict[int, tuple[Any, Value]] = {}
        self._copies: list[tuple[Any, Any, list[Any]]] = []
        self._args = _replace(args, (np.ndarray, Value), self._watch, self._copies)
        self._kwargs = kwargs and _replace(kwargs, (np.ndarray, Value), self._watch, self._copies)

    def _watch(self, array: Any) -> Any:
        if isinstance(array, Value):
            self.builds_a_graph = True
            return array
        if id(array) not in self._watched:
            self._watched[id(array)] = array, self.trace.watch(array)
        return self._watched[id(array)][1]

    def record(self, function: Callable[..., Any], out: Any) -> tuple[Any, list[Value]]:
        """Returns what the function does, and the values in that."""
        token = _tracing.set(True)
        try:
            result = function(*self._args, **self._kwargs)
        except Exception:
            self.trace.run([], None, True)  # A bad index in an earlier call would have come first.
            raise
        finally:
            _tracing.reset(token)
        if out is not None:
            result = _replace(result, self._arrays, self._watch)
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
        known.update(zip(map(id, made), self.trace.run(made, None, True), strict=True))
        return [
            known[id(item)] if id(item) in known else _replace(item, Value, lambda v: known[id(v)])
            for item in items
        ]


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
        if _tracing.get() and out is None:
            return self._function(*args, **kwargs)  # Becomes part of the caller's chain.
        call = _Call(args, kwargs)
        if call.builds_a_graph:
            if out is not None:
                raise TypeError("fuse: out is for arrays, but these are values of a graph")
            return self._function(*args, **kwargs)
        result, wanted = call.record(self._function, out)
        call.write_back()
        if isinstance(result, Value):
            return call.trace.run(wanted, out, False)[0]
        arrays = iter(call.trace.run(wanted, out, True))
        return _replace(result, Value, lambda _: next(arrays))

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
