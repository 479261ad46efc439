"""python -m race.gpu CASES...: the CUDA kernels against PyTorch, CuPy and JAX, in one process."""

import dataclasses
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np
import torch

import restride as rs
from race.cases import Case, read_cases
from race.worker import is_right

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from race.contenders import by_jax, by_numpy, by_restride, by_torch

SMALLEST_BYTES = 256 * 2**20  # Five times an H100's L2 cache.
CALLS = 20


def enlarged(case: Case) -> Case:
    """Along the first axis, which in most cases is the batch, or else along the indices."""
    factor = math.ceil(
        SMALLEST_BYTES / sum(each.nbytes for each in case.expected(case.make_inputs()))
    )
    grow_indices = case.indices and (
        case.attributes.get("axis", 0) == 0
        or case.op == "gather_elements"
        or "batch_dims" in case.attributes
    )
    grow_data = not case.indices or case.attributes.get("axis", 0) != 0
    shape = (case.shape[0] * factor, *case.shape[1:]) if grow_data else case.shape
    indices = case.indices
    if indices and grow_indices:
        indices = (indices[0], (indices[1][0] * factor, *indices[1][1:]))
    return dataclasses.replace(case, shape=shape, indices=indices)


def seconds_by_events(call: Callable[[], Any]) -> float:
    """On the default stream, which PyTorch and CuPy share."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / CALLS


def seconds_by_the_clock(call: Callable[[], Any]) -> float:
    """For JAX, whose stream takes no events of ours. Each of its calls waits for its result."""
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS


def to_numpy(result: Any) -> Any:
    if isinstance(result, torch.Tensor):
        return result.cpu().numpy()
    return result.get() if isinstance(result, cupy.ndarray) else np.asarray(result)


def contenders(case: Case, inputs: list[Any]) -> Iterator[tuple[str, Callable[[], Any]]]:
    def ways(module: Any, arrays: list[Any]) -> list[Callable[[], Any]]:
        return [call for _, call in getattr(module, case.op, module.other)(case, *arrays)]

    yield from (("restride", call) for call in ways(by_restride, [*map(torch.tensor, inputs)]))
    for call in ways(by_torch, inputs):
        torch.compiler.reset()
        yield from (("eager", call), ("compiled", torch.compile(call)))
    yield from (("CuPy", call) for call in ways(by_numpy, [*map(cupy.asarray, inputs)]))
    yield from (("JAX", call) for call in ways(by_jax, inputs))


def race(case: Case) -> dict[str, float]:
    inputs = case.make_inputs()
    expected = case.expected(inputs)
    source = torch.empty(sum(each.nbytes for each in expected), dtype=torch.uint8)
    best = {"copy": seconds_by_events(partial(torch.empty_like(source).copy_, source))}
    for name, call in contenders(case, inputs):
        try:
            result = call()
        except TypeError as error:
            if name != "CuPy":
                raise
            print(f"One of NumPy's ways is not CuPy's: {error}", file=sys.stderr)
            continue
        if not is_right(SimpleNamespace(to_numpy=to_numpy), result, expected):  # type: ignore[arg-type]
            raise SystemExit(f"{name} is wrong on: {case.line}")
        timer = seconds_by_the_clock if name == "JAX" else seconds_by_events
        with rs.cuda.defer_errors():  # No peer waits to check its indices.
            seconds = statistics.median(timer(call) for _ in range(3))
        best[name] = min(seconds, best.get(name, math.inf))
    return best


def main() -> None:
    torch.set_default_device("cuda")
    print(f"{torch.cuda.get_device_name()}\n")
    print(
        "| Case | Share of a copy's speed | Lead over eager "
        "PyTorch | Best peer | Lead |\n|---|---|---|---|---|"
    )
    shares, leads = [], []
    for case in (case for path in sys.argv[1:] for case in read_cases(Path(path))):
        if case.tiny or case.attributes.get("function") in ("loader", "crop_each"):
            continue
        times = race(enlarged(case))
        ours, copy = times.pop("restride"), times.pop("copy")
        peer = min(times, key=times.__getitem__)
        shares += [] if case.indices else [copy / ours]
        leads.append(times["eager"] / ours)
        print(
            f"| {case.op}, {case.name} | {copy / ours:.0%} | "
            f"{leads[-1]:.2f} | {peer} | {times[peer] / ours:.2f} |"
        )
    print(f"\nMeans: {statistics.geometric_mean(shares):.0%} of a copy's speed, gathers aside;")
    print(f"{statistics.geometric_mean(leads):.2f}x eager PyTorch.")


if __name__ == "__main__":
    main()
