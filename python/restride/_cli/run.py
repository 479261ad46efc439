"""Run an ONNX model that only moves data.

  restride run model.onnx x=x.npy lengths=lengths.npy -o y.npy
  restride run model.onnx feeds.npz -o results.npz

A model with any other node, such as a MatMul, is refused.
"""

import argparse

import restride as rs
from restride._cli.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument(
        "feeds",
        nargs="*",
        metavar="FEED",
        help="NAME=FILE.npy, FILE.npz, or FILE.npy if the model has one input",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .npz file, or a .npy file if the model has one output (default: print the results)",
    )


def main(arguments: argparse.Namespace) -> None:
    from pathlib import Path

    from restride._cli.arrays import read_feeds, write_results

    graph = rs.Graph.load(arguments.model)
    output = arguments.output and Path(arguments.output)
    if output and output.suffix not in (".npy", ".npz"):
        raise ValueError(f"the output is {arguments.output!r}, but must end in .npy or .npz")
    if output and output.suffix == ".npy" and len(graph.outputs) != 1:
        raise ValueError(f"the model has {len(graph.outputs)} outputs, so it needs a .npz file")
    if output and not output.parent.is_dir():
        raise ValueError(f"there is no folder {str(output.parent)!r}")
    results = rs.Session(graph).run(read_feeds(arguments.feeds, graph.inputs))
    if output:
        write_results(output, results)
    for name, array in results.items():
        print(f"{printable(name)}: {array.dtype} {array.shape}")
        if not output:
            print(array)
