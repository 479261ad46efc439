"""A call on PyTorch's tensors in turn with its matrix product, with which it shares threads."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import restride as rs
from interfaces.in_python import mean_seconds


def time_in_turn(rows: int) -> list[float]:
    """Of `reverse_sequence` alone and in turn, and then the same of the product."""
    x, lengths = torch.rand(rows, 200, 384), torch.randint(100, 201, (rows,))
    calls: list[Callable[[], Any]] = [
        partial(rs.reverse_sequence, x, lengths, 1),
        partial(torch.matmul, x, torch.rand(384, 384), out=torch.empty_like(x)),
    ]
    spent: list[list[float]] = [[], []]
    for _ in range(100):
        for call, times in zip(calls, spent, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return [
        seconds
        for call, times in zip(calls, spent, strict=True)
        for seconds in (mean_seconds(call, 0.2), statistics.median(times))
    ]
