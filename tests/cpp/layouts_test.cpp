// Layouts large enough for tables, shuffles and the routes through scratch, against an index loop.

#include "links.hpp"
#include "oracles.hpp"

namespace restride::test {
namespace {

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Layouts);

/// Mostly short axes, and one that makes up the size.
Shape ragged_shape(Random& random, int64_t elements) {
  Shape shape;
  for (int64_t left = random.between(1, 4); left > 0 && elements > 100; --left) {
    shape.push_back(random.one_in(3) ? random.between(9, 70) : random.between(2, 8));
    elements /= shape.back();
  }
  shape.insert(random.one_in(2) ? 0 : random.between(0, std::ssize(shape)), elements);
  return shape;
}

TEST_P(Layouts, OfNarrowElementsEqualAnIndexLoop) {
  repeat(250, [](Random& random) {
    const DType dtype = DType::opaque(random.choose({1, 1, 2, 2, 3, 4, 4, 8, 12, 16}));
    const Shape shape = ragged_shape(random, random.one_in(8) ? 40'000 : 6'000);
    const Tensor x = guarded_view(random, {dtype, shape});
    Link link = random_link(random, x);
    const Operator& op = find_operator(link.op);
    std::vector<Tensor> inputs = link.more_inputs;
    inputs.insert(inputs.begin(), x);
    std::vector<TensorType> types;
    types.reserve(inputs.size());
    for (const Tensor& input : inputs) types.push_back(input.type());
    if (byte_size(op.infer(types, link.attributes).back()) > 4 * byte_size(x.type())) return;
    ASSERT_TRUE(holds(op.run(inputs, link.attributes).back(), bytes_of(by_index_loop(link, x))))
        << op.explain(inputs, link.attributes);
  });
}

}  // namespace
}  // namespace restride::test
