from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from race import chains
from race.cases import Array, Case
from race.contenders import Ways, loader_calls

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


PRIMITIVES = SimpleNamespace(
    flip=tf.reverse,
    permute=tf.transpose,
    roll=tf.roll,
    stack=tf.stack,
    reshape=tf.reshape,
    take=lambda x, i: tf.gather(x, tf.cast(i, tf.int32) if i.dtype.size < 4 else i),
    mirror=partial(tf.reverse_sequence, seq_axis=1, batch_axis=0),
)


def chain(case: Case, *arrays: Array) -> Ways:
    function = case.attributes["function"]
    for form in chains.forms_of(function):
        if function == "loader":
            yield "eager", loader_calls(arrays[0], partial(form, PRIMITIVES), tf.constant)
        else:
            yield from _eager_and_compiled(partial(form, PRIMITIVES), *arrays)


def other(case: Case, *arrays: Array) -> Ways:
    given = case.attributes
    calls: dict[str, Any] = {
        "transpose": lambda x: tf.transpose(x, given["perm"]),
        "concat": lambda *xs: tf.concat(xs, given["axis"]),
        "pack": lambda *xs: tf.stack(xs, given["axis"]),
        "split": lambda x: tf.split(x, given["sections"], given["axis"]),
        "pad": lambda x: tf.pad(x, case.pads, given["mode"]),
        "roll": lambda x: tf.roll(x, [given["shift"]] * len(case.axes), case.axes),
        "tile": lambda x: tf.tile(x, given["reps"]),
        "gather_elements": lambda x, i: tf.gather(x, i, batch_dims=given["axis"]),
    }
    if given.get("mode") != "edge":
        yield from _eager_and_compiled(calls[case.op], *arrays)
