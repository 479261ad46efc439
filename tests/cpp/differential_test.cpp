// Every operator, alone and in fused chains, against a plain index loop.

#include "core/overlap.hpp"
#include "graph/program.hpp"
#include "links.hpp"
#include "oracles.hpp"

namespace restride::test {
namespace {

/// A place for a result: one of its own, or else bytes of `memory`, in which the input lies.
Tensor random_out(Random& random, const TensorType& type, const Tensor& input,
                  const Tensor& memory) {
  const int64_t room = memory.size() - byte_size(type);
  if (room < 0 || random.one_in(2)) return guarded_view(random, type, /*to_be_written=*/true);
  if (type == input.type() && !overlaps_itself(input) && random.one_in(2)) return input;
  return {memory.mutable_data() + random.between(0, room), type};
}

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Differential);

TEST_P(Differential, OperatorsAndChainsEqualAnIndexLoop) {
  repeat(1400, [](Random& random) {
    constexpr int64_t kMostBytes = 8 << 20;
    const DType dtype = random.data_type();
    const int64_t elements = random.one_in(150)
                                 ? std::min<int64_t>(150'000, kMostBytes / 4 / dtype.width)
                                 : random.choose({20, 200, 1500});
    const Tensor x = guarded_view(random, {dtype, random.shape(random.between(1, 5), elements)});
    if (x.size() == 0) return;
    Graph graph;
    Value value = graph.input("x", x.dtype(), x.shape());
    Tensor expected = x;
    std::vector<Link> links;
    for (int64_t left = random.choose({1, 1, 2, 3, 5}); left > 0 && expected.size() <= 4 * elements;
         --left) {
      const Link& link = links.emplace_back(random_link(random, expected));
      std::vector<Value> values = {value};
      for (const Tensor& more : link.more_inputs) values.push_back(graph.reference(more));
      const Value next =
          graph
              .add(find_operator(link.op), values, {link.attributes.begin(), link.attributes.end()})
              .back();
      const Shape shape = next.type().shape.value_or(Shape{});
      if (byte_size({dtype, shape}) > kMostBytes) {
        links.pop_back();
        break;
      }
      value = next;
      expected = by_index_loop(link, expected);
    }
    if (links.empty()) return;
    const Tensor out = random_out(random, expected.type(), x, hull_of(x));
    const Operator& first = find_operator(links[0].op);
    if (links.size() == 1 && !first.many_results) {
      links[0].more_inputs.insert(links[0].more_inputs.begin(), x);
      ASSERT_TRUE(
          holds(first.run(links[0].more_inputs, links[0].attributes)[0], bytes_of(expected)))
          << graph.to_text();
      first.run(links[0].more_inputs, links[0].attributes, {&out, 1});
    } else {
      const Program program({graph, {value.id()}}, {&x, 1});
      ASSERT_TRUE(holds(program.run({&x, 1})[0], bytes_of(expected))) << graph.to_text();
      program.run_into({&x, 1}, {&out, 1});
    }
    ASSERT_TRUE(holds(out, bytes_of(expected))) << graph.to_text();
  });
}

}  // namespace
}  // namespace restride::test
