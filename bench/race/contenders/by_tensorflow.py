from collections.abc import Callable
from typing import Any

import tensorflow as tf

from race.cases import Array, Case
from race.contenders import Ways

VERSION = tf.__version__


def to_numpy(result: Any) -> Any:
    return result.numpy()


def _eager_and_compiled(function: Callable[..., Any], *arrays: Array) -> Ways:
    inputs = [tf.constant(array) for array in arrays]
    yield "eager", lambda: function(*inputs)
    compiled = tf.function(function, jit_compile=True, autograph=False)
    yield "XLA", lambda: compiled(*inputs)


def reverse_sequence(case: Case, *arrays: Array) -> Ways:
    return _eager_and_compiled(
        lambda x, lengths: tf.reverse_sequence(x, lengths, **case.attributes), *arrays
    )


def reverse(case: Case, array: Array) -> Ways:
    axes = tf.constant(case.axes)
    return _eager_and_compiled(lambda x: tf.reverse(x, axes), array)


def gather(case: Case, array: Array, picks: Array) -> Ways:
    return _eager_and_compiled(
        lambda x, indices: tf.gather(x, indices, **case.attributes),
        array,
        picks if picks.itemsize >= 4 else picks.astype("int32"),
    )


def unpack(case: Case, array: Array) -> Ways:
    axis = case.axes[0]
    if axis > 0 or case.tiny:  # On the first axis, large results are views of the input.
        yield from _eager_and_compiled(lambda x: tf.unstack(x, axis=axis), array)
