// Random chains between guard pages: a session, fused or not, against the direct calls.

#include "links.hpp"
#include "oracles.hpp"

namespace restride::test {
namespace {

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Chains);

TEST_P(Chains, FusedEqualsDirect) {
  repeat(400, [](Random& random) {
    const Tensor x = guarded_view(random, random_type(random, 1));
    if (x.size() == 0) return;
    Graph graph;
    Value value = graph.input("x", x.dtype(), x.shape());
    Tensor direct = x;
    for (int64_t left = random.between(1, 8); left > 0 && byte_size(direct.type()) < 700'000;
         --left) {
      const Link link = random_link(random, direct);
      std::vector<Tensor> tensors = {direct};
      std::vector<Value> values = {value};
      for (const Tensor& more : link.more_inputs) {
        tensors.push_back(more);
        values.push_back(graph.reference(more));
      }
      const Operator& op = find_operator(link.op);
      const Tensors results = op.run(tensors, link.attributes);
      if (left == 1 && results.size() == 1)
        expect_results(random, link.op, tensors, link.attributes, {bytes_of(results[0])});
      direct = results.back();
      value = graph.add(op, values, {link.attributes.begin(), link.attributes.end()}).back();
    }
    graph.output("y", value);
    const Session session(graph, !random.one_in(5));
    EXPECT_TRUE(holds(session.run({{"x", x}}).at("y"), bytes_of(direct)))
        << graph.to_text() << session.explain({{"x", x}});
  });
}

}  // namespace
}  // namespace restride::test
