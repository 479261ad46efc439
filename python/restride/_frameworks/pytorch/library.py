"""The operators in `torch.ops.restride`, whose schemas follow from their declarations."""

import functools
import operator
from typing import Any

import torch

from restride import _native
from restride._frameworks import DECLARATIONS, Call, gpu
from restride._frameworks.pytorch import checks, gradients
from restride._frameworks.pytorch.decompositions import DECOMPOSITIONS, FAR
from restride._frameworks.pytorch.device import TorchGpu

KERNELS = {name: _native.bind(name, direct=True) for name in DECLARATIONS}
_SCHEMA_TYPES = {"int": "int?", "word": "str", "element": "Tensor"}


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


def _bounds(starts: Any, stops: Any, axes: Any, steps: Any) -> tuple[Any, ...]:
    """With numbers for the open ends."""
    steps = (
        [1] * len(_items(starts))
        if steps is None
        else [1 if s is None else s for s in _items(steps)]
    )

    def close(ends: Any, far_sign: int) -> list[Any]:
        signs = [far_sign if step > 0 else -far_sign for step in steps] + [1] * len(_items(ends))
        closed = [
            sign * FAR if end is None else end
            for end, sign in zip(_items(ends), signs, strict=False)
        ]
        return [max(-FAR, min(end, FAR)) if type(end) is int else end for end in closed]

    return close(starts, -1), close(stops, 1), axes, steps


def _ends_of_pairs(items: list[Any]) -> list[Any]:
    if not items:
        return items
    pairs = [_items(each) for each in items] if any(map(_is_list, items)) else [items]
    if any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError("pad: pads must be a number, a pair, or a pair for each axis")
    return [end for pair in pairs for end in (pair[0], pair[-1])]


def _element(value: Any, x: torch.Tensor) -> torch.Tensor:
    """Converted as NumPy does, where PyTorch would wrap an integer round and refuse a float."""
    if isinstance(value, torch.Tensor):
        return value.to(x)
    value = value.item() if hasattr(value, "item") else value
    if x.is_floating_point() and abs(value) > torch.finfo(x.dtype).max:
        return torch.tensor(value, dtype=torch.float64, device="cpu").to(x)
    if not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool):
        if not torch.iinfo(x.dtype).min <= int(value) <= torch.iinfo(x.dtype).max:
            raise ValueError(f"pad: value {value} does not fit {x.dtype}")
        value = int(value)
    return x.new_full((), value)


def has_live_value(call: Call) -> bool:
    return call.name == "pad" and isinstance(call.attributes[2], torch.Tensor)


def canonical(call: Call, x: torch.Tensor) -> tuple[str, list[Any]]:
    """The operator's name, and its attributes in the types of its schema."""
    name = call.name
    if name == "split" and not _is_list(call.attributes[0]):
        return "split_evenly", [_integer(name, each) for each in call.attributes]
    attributes: list[Any] = []
    given = _bounds(*call.attributes) if name == "slice" else call.attributes
    for spec, value in zip(DECLARATIONS[name]["attributes"], given, strict=True):
        kind = spec["kind"]
        if kind == "element":
            value = _element(value, x)
        elif kind == "int" and value is not None:
            value = _integer(name, value)
        elif kind != "word" and value is not None:
            items = _items(value)
            items = _ends_of_pairs(items) if kind == "pairs" else items
            value = [_integer(name, item) for item in items]
        attributes.append(value)
    return name, attributes


def run(name: str, inputs: list[Any], attributes: list[Any]) -> Any:
    return getattr(torch.ops.restride, name)(*inputs, *attributes)


def _schema(name: str) -> str:
    if name == "split_evenly":
        return "(Tensor x, int sections, int axis) -> Tensor[]"
    declaration = DECLARATIONS[name]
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


def _on_cpu(name: str, *arguments: Any) -> Any:
    call = checks.as_call(name, arguments)
    results = KERNELS[call.name](*call.arguments())
    return list(results) if isinstance(results, tuple) else results


def _on_gpu(name: str, *arguments: Any) -> Any:
    results = gpu.run(TorchGpu(), checks.as_call(name, arguments))
    return list(results) if isinstance(results, tuple) else results


def _without_data(name: str, *arguments: Any) -> Any:
    checks.check_types(name, arguments)
    results = DECOMPOSITIONS[name](*arguments)
    if isinstance(results, list):
        return [each.new_empty(each.shape) for each in results]
    return results.new_empty(results.shape)


for _name in DECOMPOSITIONS:
    _operator = f"restride::{_name}"
    torch.library.define(_operator, _schema(_name), tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(_operator, "cpu", functools.partial(_on_cpu, _name))
    torch.library.impl(_operator, "cuda", functools.partial(_on_gpu, _name))
    torch.library.register_fake(_operator, functools.partial(_without_data, _name))
    torch.library.register_autograd(
        _operator, functools.partial(gradients.backward, _name), setup_context=gradients.remember
    )
