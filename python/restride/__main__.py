"""The `restride` command."""

import argparse
import json
import signal
from collections.abc import Sequence

import restride as rs


def _list_operators(arguments: argparse.Namespace) -> None:
    try:
        chosen = [rs.find_operator(name) for name in arguments.names] or rs.operators()
    except ValueError as error:
        raise SystemExit(f"restride ops: {error}") from None
    if arguments.json:
        print(json.dumps([operator.declaration for operator in chosen], indent=2))
        return
    for operator in chosen:
        print(f"{operator.name}{operator.signature}\n    {operator.declaration['summary']}")


def main(argv: Sequence[str] | None = None) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly behind `head`, as other tools do.
    parser = argparse.ArgumentParser(prog="restride", description=rs.__doc__)
    parser.add_argument("--version", action="version", version=f"restride {rs.__version__}")
    commands = parser.add_subparsers(title="commands", required=True)

    ops = commands.add_parser("ops", help="list the operators", description="List the operators.")
    ops.add_argument("names", nargs="*", metavar="NAME", help="only these (default: all)")
    ops.add_argument("--json", action="store_true", help="print the full declarations as JSON")
    ops.set_defaults(command=_list_operators)

    arguments = parser.parse_args(argv)
    arguments.command(arguments)


if __name__ == "__main__":
    main()
