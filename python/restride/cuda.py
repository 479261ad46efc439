"""Errors of calls on a GPU, where a bad index or length is found after the call is queued."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from restride._native import has_cuda as is_built

__all__ = ["check", "defer_errors", "is_built"]

_deferring = ContextVar("deferring", default=False)


@contextmanager
def defer_errors() -> Iterator[None]:
    """Within it no call waits for the device. A later call, or `check`, raises what it found."""
    token = _deferring.set(True)
    try:
        yield
    finally:
        _deferring.reset(token)


def check(like: Any) -> None:
    """Wait for the current stream of the array's device, and raise a deferred error if any."""
    from restride._frameworks import gpu, library_of

    if (
        gpu.KERNELS_ARE_ON
        and (library := getattr(library_of(like), "GPU", None))
        and library.holds(like)
    ):
        gpu.check(library, like)
