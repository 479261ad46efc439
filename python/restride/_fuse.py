"""Chains of operators in one pass over memory."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from restride._native import Trace, Value

_tracing = ContextVar("tracing", default=False)
_PLAIN = frozenset({bool, float, int, str, type(None)})


def _replace(tree: Any, kinds: type | tuple[type, ...], change: Callable[[Any], Any]) -> Any:
    """Changes the leaves of those kinds in nested containers. One without any stays itself."""
    if isinstance(tree, kinds):
        return change(tree)
    is_dict = type(tree) is dict
    if not (is_dict or type(tree) is list or isinstance(tree, tuple)):
        return tree
    old = tree.values() if is_dict else tree
    new = [item if type(item) in _PLAIN else _replace(item, kinds, change) for item in old]
    if all(map(operator.is_, old, new)):
        return tree
    if is_dict:
        return dict(zip(tree, new, strict=True))
    return getattr(tree, "_make", type(tree))(new)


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
        trace, result, wanted = self._trace(args, kwargs, out)
        if trace is None:
            return result
        arrays = iter(trace.run(wanted, out, not isinstance(result, Value)))
        return _replace(result, Value, lambda _: next(arrays))

    def explain(self, *args: Any, out: Any = None, **kwargs: Any) -> str:
        """Say how a call would run, and move nothing."""
        trace, result, wanted = self._trace(args, kwargs, out)
        if trace is None:
            raise TypeError("explain: needs arrays, but got values of a graph")
        return trace.explain(wanted, out, not isinstance(result, Value))

    def _trace(self, args: Any, kwargs: Any, out: Any) -> tuple[Trace | None, Any, list[Value]]:
        """Calls the function on values. There is no trace if it is building someone's graph."""
        trace, given = Trace(), []
        watched: dict[int, Value] = {}

        def watch(array: Any) -> Any:
            if isinstance(array, Value):
                given.append(array)
                return array
            if id(array) not in watched:
                watched[id(array)] = trace.watch(array)
            return watched[id(array)]

        traced_args = _replace(args, (np.ndarray, Value), watch)
        traced_kwargs = kwargs and _replace(kwargs, (np.ndarray, Value), watch)
        if given:
            if out is not None:
                raise TypeError("fuse: out is for arrays, but these are values of a graph")
            return None, self._function(*args, **kwargs), []
        token = _tracing.set(True)
        try:
            result = self._function(*traced_args, **traced_kwargs)
        except Exception:
            trace.run([], None, True)  # A bad index in an earlier call would have come first.
            raise
        finally:
            _tracing.reset(token)
        if out is not None:
            result = _replace(result, np.ndarray, watch)
        wanted: list[Value] = []
        _replace(result, Value, wanted.append)
        return trace, result, wanted


def fuse(function: Callable[..., Any]) -> Fused:
    """Run the operators that `function` calls as one pass over memory, with no temporaries.

    The function itself runs on every call, so control flow on anything but array data behaves as it
    would undecorated. Its array arguments, also those in lists, tuples and dicts, arrive as values:
    they have `shape` and `dtype` and take operators and basic indexing, but have no data. The fused
    function takes `out=`: one array, or one for each array that it returns.
    """
    return Fused(function)
