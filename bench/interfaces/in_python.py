"""The interfaces of Python. Each imports its framework only when it is used."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import restride as rs
from interfaces.samples import Sample
from race.cases import Array
from race.drawn import operators_like_numpy

Function = Callable[..., Any]


def _operator(sample: Sample) -> Function:
    return partial(getattr(rs, sample.case.op), **sample.case.attributes)


def graph_of(sample: Sample) -> rs.Graph:
    """Its inputs are x0, x1 and so on, and their first extents are left open."""
    graph = rs.Graph()
    inputs = [
        graph.input(f"x{i}", each.dtype, (None, *each.shape[1:]))
        for i, each in enumerate(sample.inputs)
    ]
    results = _operator(sample)(*inputs)
    for i, value in enumerate(results if isinstance(results, tuple) else [results]):
        graph.output(f"y{i}", value)
    return graph


def _feeds(arrays: list[Array]) -> list[Any]:
    return [{f"x{i}": each for i, each in enumerate(arrays)}]


def _tensors(arrays: list[Array]) -> list[Any]:
    import torch

    return [torch.from_numpy(each).clone() for each in arrays]


def _learning_tensors(arrays: list[Array]) -> list[Any]:
    x, *others = _tensors(arrays)
    return [x.requires_grad_(), *others]


def _jax_arrays(arrays: list[Array]) -> list[Any]:
    import jax

    return list(jax.block_until_ready([*map(jax.device_put, arrays)]))


def _finished(function: Function, jit: bool = False) -> Function:
    import jax

    queue = jax.jit(function) if jit else function
    return lambda *arrays: jax.block_until_ready(queue(*arrays))


def _in_jax_alone(sample: Sample) -> Function:
    import jax.numpy as jnp

    operator = operators_like_numpy(jnp, jnp.take, jnp.take_along_axis)[sample.case.op]
    return _finished(partial(operator, **sample.case.attributes), jit=True)


@dataclass(frozen=True)
class Interface:
    name: str
    function_for: Callable[[Sample], Function]
    arguments_for: Callable[[list[Array]], list[Any]] = list

    def prepare(self, samples: Sequence[Sample]) -> Callable[[float], list[float]]:
        """Returns what repeats each call for some seconds, and gives the time of one."""
        calls = [
            partial(self.function_for(each), *self.arguments_for(each.inputs)) for each in samples
        ]
        for sample, call in zip(samples, calls, strict=True):
            sample.check(call(), self.name)
        return lambda seconds: [mean_seconds(call, seconds) for call in calls]

    def time_each_once(self, samples: Sequence[Sample], most_seconds: float) -> list[float]:
        """For one call in several sizes. The first time includes making the function."""
        arguments = [self.arguments_for(each.inputs) for each in samples]
        clock = time.perf_counter
        marks = [clock()]
        function = self.function_for(samples[0])
        for each in arguments:
            function(*each)
            marks.append(now := clock())
            if len(marks) > 3 and now - marks[1] > most_seconds:
                break
        for sample, each in zip(samples[: len(marks) - 1], arguments, strict=False):
            sample.check(function(*each), self.name)
        return [after - before for before, after in pairwise(marks)]


def mean_seconds(call: Callable[[], Any], seconds: float) -> float:
    call()
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not count:
        for _ in range(1 + count // 4):
            call()
        count += 1 + count // 4
    return elapsed / count


INTERFACES = [
    Interface("NumPy", _operator),
    Interface("Session", lambda sample: rs.Session(graph_of(sample)).run, _feeds),
    Interface("fuse", lambda sample: rs.fuse(_operator(sample))),
    Interface("PyTorch", _operator, _tensors),
    Interface("with gradients", _operator, _learning_tensors),
    Interface("JAX", lambda sample: _finished(_operator(sample)), _jax_arrays),
    Interface("under jit", lambda sample: _finished(_operator(sample), jit=True), _jax_arrays),
    Interface("JAX's own, under jit", _in_jax_alone, _jax_arrays),
]
