"""Chains of operators in one pass over memory."""

from __future__ import annotations

import copy
import functools
import types
from collections.abc import Callable
from sys import modules
from typing import Any

from restride._native import call_fused, explain_fused


def _is_traced_by(torch: Any) -> bool:
    return bool(torch.compiler.is_compiling() or torch._C._is_tracing())


def _change_tensors(tree: Any, change: Callable[[Any], Any]) -> Any:
    """In Python, since `torch.compile` cannot look into the native module."""
    if modules["torch"].is_tensor(tree):
        return change(tree)
    if not isinstance(tree, (tuple, list, dict)):
        return tree
    if isinstance(tree, tuple):
        return getattr(tree, "_make", type(tree))([_change_tensors(each, change) for each in tree])
    twin = copy.copy(tree)
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        twin[key] = _change_tensors(tree[key], change)
    return twin


def _as_new_results(result: Any, out: Any) -> Any:
    """For `torch.compile`, which drops each copy that is not needed."""
    from restride import copy as copy_array

    if out is None:
        return _change_tensors(result, lambda each: each.clone().contiguous())
    results: list[Any] = []
    _change_tensors(result, lambda each: results.append(each.clone()))
    outs = [out] if modules["torch"].is_tensor(out) else out
    written = iter([copy_array(each, out=to) for each, to in zip(results, outs, strict=True)])
    return _change_tensors(result, lambda _: next(written))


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
        return call_fused(self._function, args, kwargs, out)

    def explain(self, *args: Any, out: Any = None, **kwargs: Any) -> str:
        """Say how a call would run, and move nothing."""
        return explain_fused(self._function, args, kwargs, out)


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
