"""The schemas of `torch.ops.restride`, which follow from the operators' declarations.

A call is canonical when its attributes have the types of its schema.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch

from restride._frameworks import DECLARATIONS, Call, split_arguments
from restride._frameworks.pytorch.decompositions import FAR

_SCHEMA_TYPES = {"int": "int?", "word": "str", "element": "Tensor"}
_KINDS = {
    name: tuple(each["kind"] for each in declaration["attributes"])
    for name, declaration in DECLARATIONS.items()
}
_OPEN = -FAR - 1  # For None among bounds.


def _integer(name: str, value: Any) -> Any:
    if isinstance(value, (int, torch.SymInt)) and not isinstance(value, bool):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name}: got {value!r} where an integer is needed")
    return value if torch.jit.is_tracing() else operator.index(value)  # A traced size is a tensor.


def _is_list(value: Any) -> bool:
    if isinstance(value, (int, torch.SymInt)):
        return False
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def _items(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def _bound(end: Any) -> Any:
    return _OPEN if end is None else max(-FAR, min(end, FAR)) if type(end) is int else end


def _closed(starts: Any, stops: Any, axes: Any, steps: Any) -> tuple[Any, ...]:
    """The attributes of `slice`, with numbers for the open ends."""
    steps = (
        [1] * len(_items(starts))
        if steps is None
        else [1 if s is None else s for s in _items(steps)]
    )

    def close(ends: Any, far_sign: int) -> list[Any]:
        signs = [far_sign if step > 0 else -far_sign for step in steps] + [1] * len(_items(ends))
        pairs = zip(_items(ends), signs, strict=False)
        return [sign * FAR if end is None else end for end, sign in pairs]

    return close(starts, -1), close(stops, 1), axes, steps


def _ends_of_pairs(name: str, items: list[Any]) -> list[Any]:
    if not items:
        return items
    pairs = [_items(each) for each in items] if any(map(_is_list, items)) else [items]
    if any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(f"{name}: got {items} for a number, a pair, or a pair for each axis")
    return [end for pair in pairs for end in (pair[0], pair[-1])]


def _element(name: str, value: Any, x: torch.Tensor) -> torch.Tensor:
    """Converted as NumPy does, where PyTorch would wrap an integer round and refuse a float."""
    if isinstance(value, torch.Tensor):
        return value.to(x)
    value = value.item() if hasattr(value, "item") else value
    if x.is_floating_point() and abs(value) > torch.finfo(x.dtype).max:
        return torch.tensor(value, dtype=torch.float64, device="cpu").to(x)
    if not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool):
        if not torch.iinfo(x.dtype).min <= int(value) <= torch.iinfo(x.dtype).max:
            raise ValueError(f"{name}: value {value} does not fit {x.dtype}")
        value = int(value)
    return x.new_full((), value)


def _in_schema_type(name: str, kind: str, value: Any, x: torch.Tensor) -> Any:
    if kind == "element":
        return _element(name, value, x)
    if kind == "word" or value is None:
        return value
    if kind == "int":
        return value if type(value) is int else _integer(name, value)
    items = _items(value)
    if kind == "pairs":
        items = _ends_of_pairs(name, items)
    if kind == "bounds":
        items = [_bound(each) for each in items]
    return [item if type(item) is int else _integer(name, item) for item in items]


def canonical(call: Call, tensors: list[torch.Tensor]) -> Call:
    name = call.name
    if name == "split" and not _is_list(call.attributes[0]):
        return Call(name, tensors, tuple([_integer(name, each) for each in call.attributes]), None)
    given = _closed(*call.attributes) if name == "slice" else call.attributes
    attributes = [
        _in_schema_type(name, kind, given[i], tensors[0]) for i, kind in enumerate(_KINDS[name])
    ]
    return Call(name, tensors, tuple(attributes), None)


def for_kernels(call: Call) -> Call:
    """A canonical call, as the native module takes it."""
    kinds = _KINDS[call.name]
    if "pairs" not in kinds and "bounds" not in kinds:
        return call
    attributes = list(call.attributes)
    for i, (kind, value) in enumerate(zip(kinds, attributes, strict=True)):
        if kind == "pairs" and value is not None and len(value) > 2:
            attributes[i] = [*zip(value[::2], value[1::2], strict=True)]
        if kind == "bounds" and value is not None:
            attributes[i] = [None if each == _OPEN else each for each in value]
    return call.but(attributes=tuple(attributes))


def as_call(name: str, arguments: Sequence[Any]) -> Call:
    """From the arguments of an operator in `torch.ops.restride`."""
    return split_arguments(name.removesuffix("_evenly"), [*arguments, None])


def run(call: Call) -> Any:
    """A canonical call, through `torch.ops.restride`."""
    is_even = call.name == "split" and not isinstance(call.attributes[0], list)
    return getattr(torch.ops.restride, "split_evenly" if is_even else call.name)(*call.arguments())


def _schema(declaration: dict[str, Any]) -> str:
    inputs = [
        f"Tensor{'[]' * each.get('many', False)} {each['name']}" for each in declaration["inputs"]
    ]
    attributes = [
        f"{_SCHEMA_TYPES.get(each['kind'], 'SymInt[]?')} {each['name']}"
        for each in declaration["attributes"]
    ]
    return (
        f"({', '.join(inputs + attributes)}) -> Tensor{'[]' * (declaration['results'] == 'many')}"
    )


SCHEMAS = {name: _schema(declaration) for name, declaration in DECLARATIONS.items()}
# A schema has no type for a number or a list, and only to `split` is a number not a list of one.
SCHEMAS["split_evenly"] = "(Tensor x, int sections, int axis) -> Tensor[]"
