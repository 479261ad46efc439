// Builds a ReverseSequence graph, dumps it, and runs it.

#include <algorithm>
#include <iostream>
#include <restride/restride.hpp>
#include <vector>

namespace rs = restride;

int main() {
  rs::Graph graph;
  const rs::Value x = graph.input("x", rs::kFloat64, rs::Shape{3, 3});
  const rs::Value lengths = graph.constant(rs::Tensor::of({1, 2, 3}), "lengths");
  graph.output("y", rs::reverse_sequence(x, lengths, /*seq_axis=*/0, /*batch_axis=*/1));
  std::cout << graph.to_text();

  const std::vector<double> data = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const rs::Session session(graph);
  const rs::Tensor y = session.run({{"x", rs::Tensor::view(data.data(), {3, 3})}}).at("y");
  for (const double value : y.elements<const double>()) std::cout << value << ' ';
  std::cout << '\n';
  return std::ranges::equal(y.elements<const double>(),
                            std::vector<double>{1, 5, 9, 4, 2, 6, 7, 8, 3})
             ? 0
             : 1;
}
