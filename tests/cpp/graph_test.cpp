#include "support.hpp"

namespace restride::test {
namespace {

using ::testing::ElementsAre;

TEST(Extents, ArePolynomialsOfNames) {
  const int64_t batch = extent("batch");
  EXPECT_EQ(multiply_extents(batch, 49), extent(" 7 * batch*7 "));
  EXPECT_EQ(extent_to_string(multiply_extents(extent("a+1"), extent("a-1"))), "a*a-1");
  EXPECT_EQ(divide_extents(extent("a*b*6+b*3"), extent("b*3")), extent("a*2+1"));
  EXPECT_EQ(divide_extents(extent("a*3+3"), extent("a+1")), 3);
  EXPECT_EQ(divide_extents(batch, 2), kUnknown);
  EXPECT_EQ(extent("6*7"), 42);
  EXPECT_EQ(name_of(extent("batch size")), "batch size");
  EXPECT_EQ(evaluate(extent("batch*batch+1"), {{batch, 3}}), 10);
  EXPECT_EQ(evaluate(extent("batch*other"), {{batch, 3}}), kUnknown);
  EXPECT_TRUE(may_equal(batch, 5));
  EXPECT_FALSE(may_equal(batch, extent("batch+1")));
}

TEST(Graphs, TakeTheSameFunctionsAsTensors) {
  Graph graph;
  const Value x = graph.input("x", kInt32, Shape{extent("n"), 2});
  const Value axis = graph.constant(Tensor::scalar<int64_t>(-1));
  const Value picked = gather(x, graph.constant(Tensor::of({1})), axis);
  const Value y =
      pad(reshape(concat(std::vector{picked, x}, 1), {-1}), {1, 0}, "constant", Tensor::scalar(9));
  EXPECT_EQ(to_string(y.type()), "int32 (n*3+1,)");
  graph.output("y", y);
  const Tensor feed = reshape(concat({Tensor::of({1, 2}), Tensor::of({3, 4})}), {2, 2});
  EXPECT_THAT(values_of<int>(Session(graph).run({{"x", feed}}).at("y")),
              ElementsAre(9, 2, 1, 2, 4, 3, 4));
}

TEST(Graphs, AFailedNodeLeavesNothingBehind) {
  Graph graph;
  const Value x = graph.input("x", kInt32, Shape{2});
  const std::string before = graph.to_text();
  EXPECT_THAT(
      [&] {
        graph.add(find_operator("reverse"), {x}, {{"axis", 1}}, "flip");
      },
      fails_with(
          ErrorCode::kValue,
          "node \"flip\": reverse: axis is 1, but x has rank 1: an axis must be from -1 to 0"));
  EXPECT_EQ(graph.to_text(), before);
}

TEST(Graphs, ALongChainNeedsNoRecursion) {
  Graph graph;
  Value value = graph.input("x", kInt32, Shape{3});
  for (int i = 0; i < 20'000; ++i) value = roll(value, 1, 0);
  graph.output("y", value);
  EXPECT_THAT(values_of<int>(Session(graph).run({{"x", Tensor::of({1, 2, 3})}}).at("y")),
              ElementsAre(2, 3, 1));
}

}  // namespace
}  // namespace restride::test
