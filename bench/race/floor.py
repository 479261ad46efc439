"""A case's floor: the slower of copying its result and reading the cache lines that it touches."""

import math
import subprocess
from pathlib import Path

import numpy as np

from race.cases import Array
from race.contenders.by_restride import OPERATORS
from race.drawn import NUMPY, Drawn

LINE = 64
NO_LINES = np.empty(0, np.uint32)


def _lines_of_data(case: Drawn, values: list[Array]) -> Array:
    """Found by running the case on each element's line number, counted from 1: padding is 0."""
    width, elements = np.dtype(case.dtype).itemsize, math.prod(case.stored)
    group = np.arange(LINE, dtype=np.uint32) * width // LINE
    starts = np.arange(-(-elements // LINE), dtype=np.uint32) * width + 1
    numbers = np.add.outer(starts, group).reshape(-1)[:elements].reshape(case.stored)
    result = case.apply(OPERATORS, *case.viewed(NUMPY, [numbers] * case.sources + values))
    touched = np.zeros(elements * width // LINE + 2, bool)
    for part in result if isinstance(result, tuple) else [result]:
        touched[part.reshape(-1)] = True
    return np.tile(touched[1:], case.sources)


def touched_lines(case: Drawn, inputs: list[Array]) -> Array:
    """The lines of the data and the indices, where a case reads other bytes than it writes."""
    if case.layout != "stepped" and not any(
        step.op == "slice" or step.op.startswith("gather") for step in case.steps
    ):
        return NO_LINES
    values = inputs[case.sources :]
    indices = np.ones(sum(each.nbytes for each in values) // LINE, bool)
    return np.flatnonzero(np.append(_lines_of_data(case, values), indices)).astype(np.uint32)


def floor_seconds(program: Path, result_bytes: int, lines: Array = NO_LINES) -> float:
    command = [str(program), str(result_bytes), str(len(lines))]
    return float(subprocess.check_output(command, input=lines.tobytes()))
