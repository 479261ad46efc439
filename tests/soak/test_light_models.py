"""The onnx package's nine image classifiers, whose weights are ConstantOfShape nodes."""

from pathlib import Path

import onnx
import pytest

import restride as rs

MODELS = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))


def test_there_are_models():
    assert MODELS


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_they_fold_without_growing(path, tmp_path):
    report = rs.fold(path, tmp_path / "m.onnx", check=True)
    assert report.checked
    assert report.after.bytes < report.before.bytes + 200_000
