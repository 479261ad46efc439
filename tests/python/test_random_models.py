"""Seeded random graphs, before and after folding, in ONNX Runtime."""

import itertools
import os

import onnx
from models import assert_same, open_session, run
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from random_models import Builder

import restride as rs

SCALE = int(os.environ.get("RESTRIDE_TEST_SCALE", "1"))
FIRST = int(os.environ.get("RESTRIDE_TEST_SEED", "0"))


def runs(builder, model):
    """The example, and those other sizes on which the model runs."""
    try:
        session = open_session(model)
    except Exception:
        return  # ONNX's own inference refuses some graphs whose nodes run one by one.
    for feeds in [builder.inputs, *(builder.feeds() for _ in range(6))]:
        try:
            expected = session.run(None, feeds)
        except Exception:
            continue
        yield feeds, expected


def compare_folded(fold, model, cases, seed):
    """With dynamic shapes, with fixed ones, and with constants for inputs."""
    session = open_session(fold(model))
    for feeds, expected in cases:
        assert_same(session.run(None, feeds), expected, seed)
    shapes = {name: array.shape for name, array in feeds.items()}
    assert_same(run(fold(model, input_shapes=shapes), feeds), expected, seed)
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in feeds.items()]
    model.graph.initializer.extend(weights)
    assert_same(run(fold(model, freeze_initializers=True), {}), expected, seed)


def test_folding_keeps_every_bit(fold):
    compared = 0
    for seed in range(FIRST, FIRST + 150 * SCALE):
        builder = Builder(seed)
        model = builder.model()
        if cases := list(runs(builder, model)):
            try:
                compare_folded(fold, model, cases, seed)
                compared += len(cases)
            except Fail:
                # ONNX Runtime refuses a shape of its own making once it can infer another.
                assert builder.disputed, seed
    assert compared > 300 * SCALE


def test_sessions_agree_with_onnx_runtime(fold):
    compared = 0
    for seed in range(FIRST, FIRST + 150 * SCALE):
        builder = Builder(seed, moves_only=True)
        model = builder.model()
        for feeds, expected in itertools.islice(runs(builder, model), 1):
            results = rs.Session(fold.load(model), fuse=bool(seed % 2)).run(feeds)
            assert_same(list(results.values()), expected, seed)
            compared += 1
    assert compared > 100 * SCALE
