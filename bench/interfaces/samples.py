"""The calls that are timed, with their inputs and the results that they must give."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from race.cases import Case, read_cases

CASES = read_cases(Path(__file__).parents[1] / "interface_cases.txt")


class Sample:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.label = f"{case.op} {case.dtype} {'x'.join(map(str, case.shape))}"
        self.inputs = case.make_inputs()
        self.expected = case.expected(self.inputs)

    def grown(self, count: int) -> list[Sample]:
        """The same call with `count` ever longer first axes."""
        first = self.case.shape[0]
        before = f"{self.case.dtype} {first}x"
        lines = (
            self.case.line.replace(before, f"{self.case.dtype} {first + 1 + i}x", 1)
            for i in range(count)
        )
        return [Sample(Case.parse(line)) for line in lines]

    def check(self, result: Any, interface: str) -> None:
        if isinstance(result, Mapping):
            result = [*result.values()]
        parts = result if isinstance(result, list | tuple) else [result]
        arrays = [np.asarray(each.detach() if hasattr(each, "detach") else each) for each in parts]
        if len(arrays) != len(self.expected) or not all(map(np.array_equal, arrays, self.expected)):
            raise SystemExit(f"{self.label} is wrong through {interface}")
