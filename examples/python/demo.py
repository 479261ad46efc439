"""The four main operators on a photograph and a text, checked against NumPy and timed."""

import pydoc_data.topics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import skimage.data
from rich.console import Console
from rich.table import Column, Table

import restride as rs

Task = tuple[str, str, Callable[[], Any], Callable[[], Any]]


def photograph_tasks() -> Iterator[Task]:
    photo = skimage.data.hubble_deep_field()
    gamma = (255 * np.linspace(0, 1, 256) ** 0.45).astype(np.uint8)
    yield "reverse", "mirror", lambda: rs.reverse(photo, 1), lambda: photo[:, ::-1].copy()
    yield "reverse", "RGB to BGR", lambda: rs.reverse(photo, 2), lambda: photo[..., ::-1].copy()
    yield "gather", "gamma table", lambda: rs.gather(gamma, photo), lambda: gamma.take(photo)
    yield (
        "unpack",
        "colour planes",
        lambda: rs.unpack(photo, 2),
        lambda: [photo[..., channel].copy() for channel in range(3)],
    )


def text_tasks() -> Iterator[Task]:
    """On the Python language reference, as a padded batch of lines of word ids."""
    text = "\n".join(pydoc_data.topics.topics.values())
    lines = [words for line in text.splitlines() if (words := line.split())]
    vocabulary, ids = np.unique([word for line in lines for word in line], return_inverse=True)
    lengths = np.array([len(line) for line in lines])
    steps = np.arange(lengths.max())
    tokens = np.zeros((len(lines), len(steps)), np.int32)
    tokens[steps < lengths[:, None]] = ids
    embeddings = np.random.default_rng(0).random((len(vocabulary), 16), np.float32)

    def reverse_lines() -> Any:
        ends = lengths[:, None]
        return np.take_along_axis(tokens, np.where(steps < ends, ends - 1 - steps, steps), 1)

    yield (
        "reverse_sequence",
        "lines backwards",
        lambda: rs.reverse_sequence(tokens, lengths, seq_axis=1),
        reverse_lines,
    )
    yield (
        "gather",
        "embed words",
        lambda: rs.gather(embeddings, ids),
        lambda: embeddings.take(ids, 0),
    )


def microseconds(call: Callable[[], Any]) -> float:
    return float(np.median(timeit.repeat(call, number=1, repeat=31))) * 1e6


def main() -> None:
    figures = (Column(name, justify="right") for name in ("NumPy, µs", "restride, µs", "Speed-up"))
    table = Table("Operator", "Task", *figures, title="A Hubble photograph and Python's manual")
    table.caption = (
        f"All results equal. {rs.get_instruction_set()}, {rs.get_num_threads()} threads."
    )
    for operator, task, ours, numpys in (*photograph_tasks(), *text_tasks()):
        if not np.array_equal(ours(), numpys()):
            raise SystemExit(f"{operator} differs from NumPy on: {task}")
        before, after = microseconds(numpys), microseconds(ours)
        table.add_row(operator, task, f"{before:,.0f}", f"{after:,.0f}", f"{before / after:.1f}x")
    Console().print(table)


if __name__ == "__main__":
    main()
