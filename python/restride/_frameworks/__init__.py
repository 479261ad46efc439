"""Calls on other libraries' arrays. A library's module is imported when its first array arrives.

Each such module has:

- `apply(call)`, which carries out an operator;
- `is_readable(array)`: whether its elements can be read now, with no gradient to lose;
- for such an array, `view(array)` for NumPy and `memory(array)` for the native module;
- `wrap(result, like)`, unless the native module makes its arrays itself;
- `note_change(array)`, if it must hear of a write to `out`;
- `GPU`, if its arrays can be on one: see `gpu.py`.
"""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

from restride import _native

DECLARATIONS = {name: _native.declaration(name) for name in _native.operator_names()}


class Call:
    def __init__(self, name: str, inputs: list[Any], attributes: tuple[Any, ...], out: Any) -> None:
        self.name, self.inputs, self.attributes, self.out = name, inputs, attributes, out
        self.has_many_inputs: bool = DECLARATIONS[name]["inputs"][0].get("many", False)
        self.has_many_results: bool = DECLARATIONS[name]["results"] == "many"

    def but(self, **changes: Any) -> "Call":
        return Call(
            self.name,
            **{"inputs": self.inputs, "attributes": self.attributes, "out": self.out, **changes},
        )

    @property
    def outs(self) -> list[Any]:
        if self.out is None:
            return []
        return list(self.out) if isinstance(self.out, (list, tuple)) else [self.out]

    def arguments(self) -> tuple[Any, ...]:
        """As the native operator takes them."""
        return (
            *([self.inputs] if self.has_many_inputs else self.inputs),
            *self.attributes,
            self.out,
        )

    def run(self) -> Any:
        """Through the library of its inputs."""
        return _native.bind(self.name)(*self.arguments())

    def result_shapes(self) -> list[tuple[Any, ...]]:
        """Checks all but the values of indices and lengths."""
        types = [(each.dtype, each.shape) for each in self.inputs]
        return _native.infer(self.name, types, self.attributes)


def split_arguments(name: str, arguments: Sequence[Any]) -> Call:
    specs = DECLARATIONS[name]["inputs"]
    inputs = arguments[0] if specs[0].get("many") else arguments[: len(specs)]
    return Call(name, list(inputs), tuple(arguments[len(specs) : -1]), arguments[-1])


_LIBRARIES = (
    ("torch", "Tensor", "pytorch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("dask.array", "Array", "dask"),
)


def library_of(array: Any) -> Any:
    """The module that serves it, or None for what NumPy takes."""
    for library, kind, module in _LIBRARIES:
        if isinstance(array, getattr(sys.modules.get(library), kind, ())):
            return importlib.import_module(f"{__name__}.{module}")
    return importlib.import_module(f"{__name__}.dlpack") if _native.is_foreign(array) else None


def apply(name: str, *arguments: Any) -> Any:
    """What the native operator does with arguments that it cannot take itself."""
    from restride._frameworks import dlpack

    call = split_arguments(name, arguments)
    data = call.inputs if call.has_many_inputs else call.inputs[:1]
    owner = next(filter(None, map(library_of, data)), None)
    if owner is None:
        # NumPy in, NumPy out, unless the indices have no values yet or `out` is another library's.
        lazy = [each for each in call.inputs if not dlpack.has_values(each)]
        owner = next(filter(None, map(library_of, [*lazy, *call.outs])), None)
    if owner is None:
        return call.but(inputs=[dlpack.as_numpy(each) for each in call.inputs]).run()
    inputs = [each if library_of(each) is owner else dlpack.as_numpy(each) for each in call.inputs]
    return owner.apply(call.but(inputs=inputs))
