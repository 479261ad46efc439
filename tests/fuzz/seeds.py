"""python seeds.py FOLDER: generated models for the fuzzer to start from, and a dictionary."""

import sys
from pathlib import Path

import numpy as np
import onnx
from models import numbers, parse
from random_models import Builder

LOOP = """(float[n] x) => (float[m] y) {
    y = Loop<body = g (int64 i, bool c, float[k] s) => (bool d, float[k] t) {
        d = Identity(c) u = Transpose(w) t = Concat<axis=0>(s, u) }>(times, "", x) }"""


def special_models():
    yield parse(LOOP, times=3, w=numbers(1100))
    yield parse("(float[2] w) => (float[2] y) { y = Neg(w) }", ir=3, opset=9, w=numbers(2))
    body = "t = Transpose(w) a, b = Split<num_outputs=2>(t) y = Concat<axis=0>(b, a)"
    external = parse(f"() => (float[32, 64] y) {{ {body} }}")
    tensor = external.graph.initializer.add(name="w", dims=[64, 32], data_type=1, data_location=1)
    for key, value in {"location": "weights.bin", "offset": "0", "length": "8192"}.items():
        tensor.external_data.add(key=key, value=value)
    yield external
    for dtype in ("i1", "u8", "f2", "f8", "?"):
        array = np.arange(4).astype(dtype)
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        for node in ("Pow(w, w)", "Mod(w, w)", "Cast<to=16>(w)", "ReduceProd(w)", "TopK(w, w)"):
            model = parse(f"() => (float[4] y) {{ y = {node} }}")
            model.graph.initializer.append(onnx.helper.make_tensor("w", code, [4], array))
            yield model


def main(folder):
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    models = [*(Builder(seed).model() for seed in range(600)), *special_models()]
    for number, model in enumerate(models):
        if model.ByteSize() < 6000:
            onnx.save(model, folder / f"corpus/{number}.onnx")
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.domain]
    words = {word for each in schemas for word in (each.name, *each.attributes)}
    (folder / "words").write_text(
        "".join(f'"\\x{len(word):02x}{word}"\n' for word in sorted(words))
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
