"""The cases, their inputs, and the results that every contender must give."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _tensor_type(text: str) -> tuple[str, tuple[int, ...]]:
    dtype, shape = text.split()
    return dtype, tuple(int(extent) for extent in shape.split("x"))


@dataclass(frozen=True)
class Case:
    line: str
    op: str
    name: str
    dtype: str
    shape: tuple[int, ...]
    attributes: dict[str, Any]
    indices: tuple[str, tuple[int, ...]] | None

    @classmethod
    def parse(cls, line: str) -> Case:
        op, name, x, settings, *indices = (field.strip() for field in line.split("|"))
        attributes: dict[str, Any] = {}
        for setting in settings.split():
            key, text = setting.split("=")
            values = tuple(int(value) for value in text.split(","))
            attributes[key] = values if len(values) > 1 else values[0]
        index_type = _tensor_type(indices[0]) if indices else None
        return cls(line, op, name, *_tensor_type(x), attributes, index_type)

    @property
    def tiny(self) -> bool:
        return self.name.startswith("tiny")

    @property
    def axes(self) -> tuple[int, ...]:
        axis = self.attributes["axis"]
        return axis if isinstance(axis, tuple) else (axis,)

    def make_inputs(self) -> list[Array]:
        random = np.random.default_rng(0)
        # Small whole numbers, since peers need not keep the bits of a NaN.
        inputs = [random.integers(0, 256, self.shape, np.uint8).astype(self.dtype)]
        if self.op == "reverse_sequence":
            steps = self.shape[self.attributes["seq_axis"]]
            batch = self.shape[self.attributes["batch_axis"]]
            inputs.append(random.integers((steps + 1) // 2, steps + 1, batch))
        elif self.indices:
            dtype, shape = self.indices
            inputs.append(random.integers(0, self.shape[self.axes[0]], shape).astype(dtype))
        return inputs

    def expected(self, inputs: list[Array]) -> list[Array]:
        """The results, by the plainest NumPy."""
        x = inputs[0]
        if self.op == "reverse":
            return [np.flip(x, self.axes)]
        if self.op == "unpack":
            return list(np.moveaxis(x, self.axes[0], 0))
        if self.op == "gather":
            if self.attributes.get("batch_dims"):
                pairs = zip(*inputs, strict=True)
                return [np.stack([np.take(row, picks, self.axes[0] - 1) for row, picks in pairs])]
            return [np.take(x, inputs[1], self.axes[0])]
        result = x.copy()
        axes = self.attributes["batch_axis"], self.attributes["seq_axis"]
        for entry, length in zip(np.moveaxis(result, axes, (0, 1)), inputs[1], strict=True):
            entry[:length] = entry[:length][::-1]
        return [result]


def read_cases(path: Path) -> list[Case]:
    lines = path.read_text().splitlines()
    return [Case.parse(line) for line in lines if line and not line.startswith("#")]
