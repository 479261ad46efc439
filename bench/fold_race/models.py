"""Downloads and exports the race's models: `python -m fold_race.models FOLDER`."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import helper

Feeds = dict[str, Any]

DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
RANDOM = np.random.default_rng(0)
TOKENS = RANDOM.integers(1, 100, (2, 12))
# Inputs for the check of results. The voice's noise is scaled to zero, so that it repeats.
FEEDS: dict[str, Feeds] = {
    "minilm": {
        "input_ids": TOKENS,
        "attention_mask": np.ones_like(TOKENS),
        "token_type_ids": np.zeros_like(TOKENS),
    },
    "piper": {"input": TOKENS[:1], "input_lengths": [12], "scales": np.array([0, 1, 0], "f4")},
    "kokoro": {
        "input_ids": TOKENS[:1],
        "style": RANDOM.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, "f4"),
    },
    "gpt2": {"x": TOKENS},
    "vit": {"x": RANDOM.random((2, 3, 224, 224), np.float32)},
    "bilstm": {"x": TOKENS},
    "transposed": {"x": RANDOM.random((2, 4096), np.float32)},
}


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x: Any) -> Any:
        return self.model(x, **self.options)[0]


class Tagger(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding(20000, 256)
        self.lstm = torch.nn.LSTM(256, 512, num_layers=3, bidirectional=True, batch_first=True)
        self.tag = torch.nn.Linear(1024, 17)

    def forward(self, x: Any) -> Any:
        return self.tag(self.lstm(self.embed(x))[0])


def pretrained(name: str, **options: Any) -> Any:
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    return FirstOutput(model, **options)


EXPORTS: dict[str, tuple[Callable[[], Any], dict[int, str]]] = {
    "gpt2": (
        lambda: pretrained("openai-community/gpt2", use_cache=False),
        {0: "batch", 1: "steps"},
    ),
    "vit": (lambda: pretrained("google/vit-base-patch16-224"), {0: "batch"}),
    "bilstm": (Tagger, {0: "batch", 1: "steps"}),
}


def write_transposed_weights(path: Path, count: int = 12, side: int = 4096) -> None:
    """768 MB of external weights, each behind a Transpose."""
    nodes, weights = [], []
    for i in range(count):
        values = RANDOM.standard_normal((side, side), np.float32) / side**0.5
        weights.append(onnx.numpy_helper.from_array(values, f"w{i}"))
        nodes.append(helper.make_node("Transpose", [f"w{i}"], [f"t{i}"]))
        nodes.append(helper.make_node("MatMul", [f"h{i}" if i else "x", f"t{i}"], [f"h{i + 1}"]))
    ends = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", side])
        for name in ("x", f"h{count}")
    ]
    graph = helper.make_graph(nodes, "transposed", ends[:1], ends[1:], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, feeds in FEEDS.items():
        path = folder / f"{name}.onnx"
        np.savez(path.with_suffix(".npz"), **feeds)
        if path.exists():
            continue
        if name in DOWNLOADS:
            shutil.copyfile(hf_hub_download(*DOWNLOADS[name]), path)
        elif name in EXPORTS:
            make, dynamic = EXPORTS[name]
            torch.onnx.export(
                make().eval(),
                (torch.from_numpy(feeds["x"]),),
                path,
                input_names=["x"],
                output_names=["y"],
                dynamic_axes={"x": dynamic},
                opset_version=17,
                dynamo=False,
            )
        else:
            write_transposed_weights(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
