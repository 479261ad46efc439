"""Includes point only downward, by the table in docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = ["core", "kernels", "plan", "compute", "ops", "graph", "onnx", "c"]


def test_no_layer_includes_one_above_it():
    upward, count = [], 0
    for top in (ROOT / "src", ROOT / "include/restride"):
        for path in top.glob("*/**/*.[ch]*"):
            allowed = LAYERS[: LAYERS.index(path.relative_to(top).parts[0]) + 1]
            for layer in re.findall(
                r'#include "(?:restride/)?(?!restride)(\w+)/', path.read_text()
            ):
                count += 1
                if layer not in allowed:
                    upward.append((path, layer))
    assert count > 100
    assert upward == []
