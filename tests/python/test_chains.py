"""Seeded random operators and chains: fused against unfused against NumPy."""

import os

import numpy as np
import pytest
from chains import MAKERS, random_chain, random_input, random_view

import restride as rs

pytestmark = pytest.mark.usefixtures("instruction_set")

SCALE = int(os.environ.get("RESTRIDE_TEST_SCALE", "1"))


def same(result, expected):
    return (result.dtype, result.shape, result.tobytes()) == (
        expected.dtype,
        expected.shape,
        expected.tobytes(),
    )


def generator(seed):
    return np.random.default_rng([seed, len(rs.get_instruction_set())])


def test_every_operator_has_a_maker():
    makers = {each.__name__.rstrip("_") for each in MAKERS}
    assert makers >= {each.name for each in rs.operators()}


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_each_operator(maker):
    for seed in range(60 * SCALE):
        random = generator(seed)
        x = random_input(random)
        if made := maker(random, x):
            assert same(made[0](x), np.asarray(made[1])), seed


def test_chains():
    for seed in range(1000 * SCALE):
        random = generator(seed)
        x = random_input(random)
        chain, names, expected = random_chain(random, x, random.integers(1, 9))
        fused = rs.fuse(chain)
        assert same(chain(x), expected), (seed, names)
        assert same(fused(x), expected), (seed, names)
        out = random_view(random, expected.shape, expected.dtype)
        assert fused(x, out=out) is out
        assert same(out, expected), (seed, names)

        graph = rs.Graph()
        graph.output("y", chain(graph.input("x", x.dtype, x.shape)))
        session = rs.Session(graph, fuse=bool(seed % 2))
        assert same(session.run({"x": x})["y"], expected), (seed, names)
        if (expected.dtype, expected.shape) == (x.dtype, x.shape):
            assert same(fused(x, out=x), expected), (seed, names)


def test_folded_chains():
    for seed in range(200 * SCALE):
        random = generator(seed)
        x = random_input(random)
        chain, names, expected = random_chain(random, x, random.integers(1, 4))
        graph = rs.Graph()
        graph.output("y", chain(graph.constant(x)))
        left = graph.fold()[1]
        assert not left or any("would grow" in reason for reason in left.values()), (seed, names)
        assert same(rs.Session(graph).run({})["y"], expected), (seed, names)
