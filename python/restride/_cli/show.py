"""Print an ONNX model's nodes, with the types that follow from its inputs.

restride show model.onnx
restride show model.onnx --dot | dot -Tsvg -o model.svg
"""

import argparse

import restride as rs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("--dot", action="store_true", help="print Graphviz instead of text")


def main(arguments: argparse.Namespace) -> None:
    graph = rs.Graph.load(arguments.model).infer_types()
    print(graph.to_dot() if arguments.dot else graph, end="")
