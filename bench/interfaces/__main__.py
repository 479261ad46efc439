"""Times one sample of calls through every interface, checks the results and prints tables."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from interfaces import compiled
from interfaces.command_line import time_command
from interfaces.compiled import Compiled
from interfaces.in_python import INTERFACES, Interface
from interfaces.matrix_products import time_in_turn
from interfaces.samples import CASES, Sample

ROUNDS = 7
SIZES = 40

Timed = Sequence[Compiled | Interface]


def print_table(
    heading: Sequence[str], rows: Iterable[tuple[str, Iterable[float]]], unit: float = 1e-6
) -> None:
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for label, times in rows:
        numbers = (each / unit for each in times)
        cells = (f"{each:.{2 if each < 1 else 1 if each < 100 else 0}f}" for each in numbers)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
    print()


def repeated_calls(interfaces: Timed, samples: Sequence[Sample]) -> None:
    """The best of several rounds, in which the interfaces take turns."""
    timers = [each.prepare(samples) for each in interfaces]
    rounds = [[timer(0.015) for timer in timers] for _ in range(ROUNDS)]
    rows = (
        (sample.label, [min(each[column][row] for each in rounds) for column in range(len(timers))])
        for row, sample in enumerate(samples)
    )
    print_table(["Repeated, µs", *(each.name for each in interfaces)], rows)


def changing_sizes(interfaces: Timed, samples: Sequence[Sample]) -> None:
    """The median call, each being of a size that the process has not seen."""
    rows = []
    for sample in samples:
        sizes = sample.grown(3 * SIZES)
        rounds = [
            [statistics.median(each.time_each_once(sizes[i::3], 0.1)[1:]) for each in interfaces]
            for i in range(3)
        ]
        rows.append((sample.case.op, map(min, zip(*rounds, strict=True))))
    print_table(["A new size each call, µs", *(each.name for each in interfaces)], rows)


def first_calls(interfaces: Timed, sample: Sample) -> None:
    """After the imports. It includes making the plan, the session or the function."""

    def in_new_process(interface: Compiled | Interface) -> float:
        if isinstance(interface, Compiled):
            return interface.time_each_once([sample], 0)[0]
        command = [sys.executable, "-m", "interfaces.first_call", interface.name]
        return float(subprocess.check_output(command))

    print_table(
        ["The first call of a process, µs", *(each.name for each in interfaces)],
        [(sample.label, map(in_new_process, interfaces))],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m interfaces", description=__doc__)
    parser.add_argument("program", type=Path, help="the built bench/cpp/interface_calls")
    program = parser.parse_args().program.resolve()
    samples = [*map(Sample, CASES)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        interfaces: Timed = [*(Compiled(n, program, folder) for n in compiled.NAMES), *INTERFACES]
        repeated_calls(interfaces, samples)
        changing_sizes(interfaces, [each for each in samples if each.case.tiny])
        first_calls(interfaces, samples[0])
        print_table(
            ["A whole process, ms", "restride run", "NumPy, only copying the result's file"],
            ((each.label, time_command(each, folder)) for each in samples),
            unit=1e-3,
        )
    heading = "In turn with PyTorch's matrix product, µs"
    print_table(
        [heading, "reverse_sequence alone", "In turn", "matmul alone", "In turn"],
        ((f"{rows}x200x384", time_in_turn(rows)) for rows in (48, 4)),
    )


if __name__ == "__main__":
    main()
