"""Times the same calls through each interface of Python, and beside PyTorch's matrix products."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

import restride as rs
from restride._frameworks import jax as jax_binding

RANDOM = np.random.default_rng(0)
# The operator, the data's shape, the second input and the attributes.
CASES: list[tuple[str, tuple[int, ...], list[Any], tuple[Any, ...]]] = [
    ("reverse_sequence", (3, 3), [np.array([1, 2, 3], "i4")], (0, 1)),
    ("reverse_sequence", (48, 200, 384), [RANDOM.integers(100, 201, 48, np.int32)], (1, 0)),
    ("reverse_sequence", (3000, 700), [RANDOM.integers(350, 701, 3000, np.int32)], (1, 0)),
    ("reverse", (24, 3, 200, 200), [], ((3,),)),
    ("reverse", (100, 300, 400), [], ((0, 1, 2),)),
    ("gather", (30000, 512), [RANDOM.integers(0, 30000, 6000, np.int32)], (0,)),
    ("unpack", (700000, 3), [], (1,)),
]


def seconds_of(call: Callable[[], Any]) -> float:
    """The median of five runs of 50 ms, after one to warm up."""
    times = []
    for _ in range(6):
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.05 or not count:
            for _ in range(1 + count // 10):
                call()
            count += 1 + count // 10
        times.append(elapsed / count)
    return statistics.median(times[1:])


def ways(name: str, arrays: list[Any], attributes: tuple[Any, ...]) -> dict[str, Callable[[], Any]]:
    operator = getattr(rs, name)

    def call(*inputs: Any) -> Any:
        return operator(*inputs, *attributes)

    graph = rs.Graph()
    feeds = {f"x{i}": each for i, each in enumerate(arrays)}
    results = call(*(graph.input(key, each.dtype, each.shape) for key, each in feeds.items()))
    for i, value in enumerate(results if name == "unpack" else [results]):
        graph.output(f"y{i}", value)
    session, fused, jitted = rs.Session(graph), rs.fuse(call), jax.jit(call)
    complete = {"gather": (0, "raise"), "unpack": (None,)}.get(name, ())
    decomposed = jax.jit(
        lambda *inputs: jax_binding._decompose(*inputs, name=name, attributes=attributes + complete)
    )
    tensors = [torch.from_numpy(each).clone() for each in arrays]
    learning = [tensors[0].clone().requires_grad_(), *tensors[1:]]
    on_jax = [jax.numpy.array(each) for each in arrays]
    return {
        "NumPy": lambda: operator(*arrays, *attributes),
        "Session": lambda: session.run(feeds),
        "fuse": lambda: fused(*arrays),
        "PyTorch": lambda: operator(*tensors, *attributes),
        "with gradients": lambda: call(*learning),
        "JAX": lambda: jax.block_until_ready(call(*on_jax)),
        "under jit": lambda: jax.block_until_ready(jitted(*on_jax)),
        "jit, decomposed": lambda: jax.block_until_ready(decomposed(*on_jax)),
    }


def beside_matrix_products() -> None:
    x, weight = torch.rand(48, 200, 384), torch.rand(384, 384)
    lengths, product = torch.randint(100, 201, (48,)), torch.empty_like(x)
    for rows in (48, 4):
        spent: list[list[float]] = [[], []]
        calls: list[Callable[..., Any]] = [
            lambda rows=rows: rs.reverse_sequence(x[:rows], lengths[:rows], 1),
            lambda rows=rows: torch.matmul(x[:rows], weight, out=product[:rows]),
        ]
        for _ in range(200):
            for call, times in zip(calls, spent, strict=True):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
        for label, call, times in zip(("reverse_sequence", "matmul"), calls, spent, strict=True):
            print(
                f"{label} of {rows} rows: {1e6 * seconds_of(call):.0f} µs "
                f"alone, {1e6 * statistics.median(times):.0f} µs in turn"
            )


def main() -> None:
    for number, (name, shape, more, attributes) in enumerate(CASES):
        calls = ways(name, [RANDOM.random(shape, np.float32), *more], attributes)
        if number == 0:
            print(f"| µs | {' | '.join(calls)} |\n{'|---' * (len(calls) + 1)}|")
        expected = np.asarray(calls["NumPy"]())
        for label, call in calls.items():
            result = call()
            parts = (
                [*result.values()]
                if isinstance(result, dict)
                else result
                if isinstance(result, list | tuple)
                else [result]
            )
            got = np.array(
                [each.detach() if isinstance(each, torch.Tensor) else each for each in parts]
            )
            if got.tobytes() != expected.tobytes():
                raise SystemExit(f"{name} is wrong through {label}")
        times = [1e6 * seconds_of(call) for call in calls.values()]
        cells = [f"{each:.1f}" if each < 100 else f"{each:.0f}" for each in times]
        print(f"| {name} {'x'.join(map(str, shape))} | {' | '.join(cells)} |")
    print()
    beside_matrix_products()


if __name__ == "__main__":
    main()
