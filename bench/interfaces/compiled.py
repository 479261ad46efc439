"""The interfaces of C++ and C, through the program of bench/cpp/interface_calls.cpp."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from interfaces.samples import Sample

NAMES = ("C++", "C", "C plan")


@dataclass(frozen=True)
class Compiled:
    name: str
    program: Path
    scratch: Path

    def prepare(self, samples: Sequence[Sample]) -> Callable[[float], list[float]]:
        folder = self._write(samples)
        return lambda seconds: self._run(folder, seconds)

    def time_each_once(self, samples: Sequence[Sample], most_seconds: float) -> list[float]:
        return self._run(self._write(samples), 0)

    def _write(self, samples: Sequence[Sample]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "cases.txt").write_text("".join(f"{each.case.line}\n" for each in samples))
        with (folder / "data").open("wb") as file:
            for sample in samples:
                file.writelines(each.tobytes() for each in (*sample.inputs, *sample.expected))
        return folder

    def _run(self, folder: Path, seconds: float) -> list[float]:
        output = subprocess.check_output([self.program, self.name, folder, str(seconds)])
        return [*map(float, output.split())]
