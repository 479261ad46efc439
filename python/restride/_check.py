"""Compares a folded model with its original in ONNX Runtime."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from restride._native import Graph

try:
    import onnxruntime
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("the check needs ONNX Runtime: pip install onnxruntime") from error

_BATCH, _OTHER_EXTENT = 2, 32


def plain_options() -> Any:
    """For a session that runs each node as the model has it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # A constant weight is otherwise repacked, and its products are then added in another order.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.log_severity_level = 4
    return options


def _complete_feeds(graph: Graph, given: Mapping[str, ArrayLike]) -> dict[str, Any]:
    if unknown := given.keys() - graph.inputs.keys():
        raise ValueError(f"check: there is no input {min(unknown)!r}, only {list(graph.inputs)}")
    feeds: dict[str, Any] = {name: np.asarray(array) for name, array in given.items()}
    extents: dict[str, int] = {}
    for name, array in feeds.items():
        extents.update(zip(graph.inputs[name].shape or (), array.shape, strict=False))
    random = np.random.default_rng(0)
    for name, value in graph.inputs.items():
        if name in feeds or value.has_default:
            continue
        if value.shape is None or value.dtype is None:
            raise ValueError(f"check: the input {name!r} cannot be made up, so give it")
        shape = []
        for axis, extent in enumerate(value.shape):
            usual = _OTHER_EXTENT if axis else _BATCH
            shape.append(extents.setdefault(extent, usual) if isinstance(extent, str) else extent)
            shape[-1] = usual if extent is None else shape[-1]
        # 0 and 1 are valid as tokens, masks and segments alike.
        whole = value.dtype.kind in "biu"
        numbers = random.integers(0, 2, shape) if whole else random.uniform(0.1, 1, shape)
        feeds[name] = np.asarray(numbers, value.dtype)
    return feeds


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list):
        return len(a) == len(b) and all(map(_same, a, b))
    if not isinstance(a, np.ndarray):
        return bool(a == b)
    if a.dtype == object:
        return np.array_equal(a, b)
    return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())


def _run(model: str | PathLike[str], feeds: dict[str, Any], times: int, role: str) -> list[Any]:
    try:
        session = onnxruntime.InferenceSession(
            fspath(model), plain_options(), ["CPUExecutionProvider"]
        )
        return [session.run(None, feeds) for _ in range(times)]
    except Exception as error:  # Its errors have no base class of their own.
        raise ValueError(f"check: ONNX Runtime cannot run the {role}: {error}") from error


def compare_models(
    original: str | PathLike[str], folded: str | PathLike[str], given: Mapping[str, ArrayLike]
) -> list[str]:
    """Return the outputs that are the same, which are all but those that are random."""
    graph = Graph.load(folded)
    feeds = _complete_feeds(graph, given)
    made_up = " on random inputs, so give real ones" if feeds.keys() - given.keys() else ""
    expected, again = _run(original, feeds, 2, f"original model{made_up}")
    (results,) = _run(folded, feeds, 1, "folded model")
    checked = []
    for name, first, second, result in zip(graph.outputs, expected, again, results, strict=False):
        if _same(first, second):
            if not _same(first, result):
                raise ValueError(f"check: the output {name!r} differs, so nothing was written")
            checked.append(name)
    if not checked:
        raise ValueError("check: every output differs between two runs of the original model")
    return checked
