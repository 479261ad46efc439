"""The command line, where each call is a process that reads and writes files."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from interfaces.in_python import graph_of
from interfaces.samples import Sample

_ONLY_FILES = """
import os, numpy
result = numpy.load("expected.npy", mmap_mode="r")
with open("copy.npy", "wb") as file:
    numpy.save(file, result)
    file.flush()
    os.fsync(file.fileno())
"""


def _best_seconds(arguments: Sequence[str], folder: Path) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.check_output([sys.executable, *arguments], cwd=folder)
        times.append(time.perf_counter() - start)
    return min(times)


def time_command(sample: Sample, folder: Path) -> list[float]:
    """Of `restride run`, and of a Python script that only copies a file of the results' size."""
    graph_of(sample).save(folder / "model.onnx")
    for i, array in enumerate(sample.inputs):
        np.save(folder / f"x{i}.npy", array)
    np.save(folder / "expected.npy", sample.expected)
    feeds = [f"x{i}=x{i}.npy" for i in range(len(sample.inputs))]
    output = "y.npy" if len(sample.expected) == 1 else "y.npz"
    seconds = _best_seconds(["-m", "restride", "run", "model.onnx", *feeds, "-o", output], folder)
    with (folder / output).open("rb") as file:
        sample.check(np.load(file), "the command line")
    return [seconds, _best_seconds(["-c", _ONLY_FILES], folder)]
