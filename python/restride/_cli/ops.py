"""List the operators."""

import argparse

import restride as rs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these (default: all)")
    parser.add_argument("--json", action="store_true", help="print the full declarations as JSON")


def main(arguments: argparse.Namespace) -> None:
    chosen = [rs.find_operator(name) for name in arguments.names] or rs.operators()
    if arguments.json:
        import json

        print(json.dumps([operator.declaration for operator in chosen], indent=2))
        return
    for operator in chosen:
        print(f"{operator.name}{operator.signature}\n    {operator.declaration['summary']}")
