"""Builds a ReverseSequence graph, dumps it, and runs it."""

import numpy as np

import restride as rs

graph = rs.Graph()
x = graph.input("x", "float64", (3, 3))
lengths = graph.constant([1, 2, 3], "lengths")
graph.output("y", rs.reverse_sequence(x, lengths, seq_axis=0, batch_axis=1))
print(graph)

y = rs.Session(graph).run({"x": np.arange(1.0, 10.0).reshape(3, 3)})["y"]
print(y)
if y.tolist() != [[1, 5, 9], [4, 2, 6], [7, 8, 3]]:
    raise SystemExit("the result is wrong")
