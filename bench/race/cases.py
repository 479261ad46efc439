"""The cases, their inputs, and the results that every contender must give."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from race import chains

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
            values = tuple(v if v[0].isalpha() else int(v) for v in text.split(","))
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

    @property
    def pads(self) -> list[tuple[int, int]]:
        amounts = self.attributes["pads"]
        return list(zip(amounts[::2], amounts[1::2], strict=True))

    @property
    def group(self) -> str:
        if self.op in ("reverse_sequence", "reverse", "gather", "unpack"):
            return "reverse_sequence, reverse, gather and unpack"
        return "Chains" if self.op == "chain" else "The other operators"

    def make_inputs(self) -> list[Array]:
        random = np.random.default_rng(0)
        # Small whole numbers, since peers need not keep the bits of a NaN.
        count = self.attributes.get("count", 1)
        inputs = [
            random.integers(0, 256, self.shape, np.uint8).astype(self.dtype) for _ in range(count)
        ]

        def lengths(batch: int, steps: int) -> Array:
            return random.integers((steps + 1) // 2, steps + 1, batch)

        if self.indices:
            dtype, shape = self.indices
            inputs.append(
                random.integers(0, self.shape[self.attributes.get("axis", 0)], shape).astype(dtype)
            )
        if self.op == "reverse_sequence":
            inputs.append(
                lengths(*(self.shape[self.attributes[a]] for a in ("batch_axis", "seq_axis")))
            )
        elif self.attributes.get("function") == "embed_reversed":
            inputs.append(lengths(*inputs[1].shape))
        elif self.attributes.get("function") == "reverse_complement":
            bases = np.frombuffer(b"ACGT", np.uint8)[inputs[0] % 4]
            inputs = [bases, lengths(*self.shape), chains.COMPLEMENT]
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
        if self.op == "reverse_sequence":
            return [plain_reverse_sequence(x, inputs[1], **self.attributes)]
        if self.op == "split":
            return np.split(x, self.attributes["sections"], self.axes[0])
        if self.op == "chain":
            function = self.attributes["function"]
            arguments = chains.loader_arguments(x)[0] if function == "loader" else inputs
            return [chains.forms_of(function)[0](PLAIN_NUMPY, *arguments)]
        return [self.by_numpy_name(np, inputs)]

    def by_numpy_name(self, xp: Any, inputs: list[Any]) -> Any:
        """For the operators that NumPy, and any library that follows it, has under some name."""
        x, given = inputs[0], self.attributes
        calls = {
            "transpose": lambda: xp.transpose(x, given["perm"]),
            "concat": lambda: xp.concatenate(inputs, given["axis"]),
            "pack": lambda: xp.stack(inputs, given["axis"]),
            "pad": lambda: xp.pad(x, self.pads, given["mode"]),
            "roll": lambda: xp.roll(x, given["shift"], self.axes),
            "tile": lambda: xp.tile(x, given["reps"]),
            "gather_elements": lambda: xp.take_along_axis(x, inputs[1], given["axis"]),
        }
        return calls[self.op]()


def plain_reverse_sequence(
    x: Array, lengths: Array, seq_axis: int = 1, batch_axis: int = 0
) -> Array:
    result = x.copy()
    target, source = (np.moveaxis(each, (batch_axis, seq_axis), (0, 1)) for each in (result, x))
    for length in np.unique(lengths[lengths > 1]):
        entries = np.flatnonzero(lengths == length)
        target[entries, :length] = source[entries, length - 1 :: -1]
    return result


def numpy_like(xp: Any, **others: Any) -> SimpleNamespace:
    """The primitives of the chains in a library that follows NumPy."""

    def mirror(x: Any, lengths: Any) -> Any:
        steps, ends = xp.arange(x.shape[1]), lengths[:, None]
        rows = (
            xp.where(steps < ends, ends - 1 - steps, steps)
            + xp.arange(len(x))[:, None] * x.shape[1]
        )
        return primitives.take(x.reshape(-1, *x.shape[2:]), rows)

    names = {name: getattr(xp, name) for name in ("flip", "roll", "stack", "reshape")}
    defaults = {"permute": xp.transpose, "take": lambda x, i: xp.take(x, i, 0), "mirror": mirror}
    primitives = SimpleNamespace(**names | defaults | others)
    return primitives


PLAIN_NUMPY = numpy_like(np, mirror=plain_reverse_sequence)


def read_cases(path: Path) -> list[Case]:
    lines = path.read_text().splitlines()
    return [Case.parse(line) for line in lines if line and not line.startswith("#")]
