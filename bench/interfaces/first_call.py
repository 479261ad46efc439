"""Prints the seconds of a process's first call through the named interface of Python."""

import sys

from interfaces.in_python import INTERFACES
from interfaces.samples import CASES, Sample

if __name__ == "__main__":
    interface = next(each for each in INTERFACES if each.name == sys.argv[1])
    print(*interface.time_each_once([Sample(CASES[0])], most_seconds=0))
