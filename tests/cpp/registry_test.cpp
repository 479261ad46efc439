#include "support.hpp"

namespace restride::test {
namespace {

TEST(Registry, InfersShapesWithUnknownExtents) {
  const auto results = find_operator("gather").infer(
      {{kFloat16, {kUnknown, 9, 4}}, {kInt32, {5, kUnknown}}}, {{"axis", 1}});
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0], (TensorType{kFloat16, {kUnknown, 5, kUnknown, 4}}));
  EXPECT_EQ(find_operator("unpack").infer({{kBool, {kUnknown, 2}}}, {{"num", 3}}).size(), 3);
}

TEST(Registry, ChecksCallsAgainstTheDeclaration) {
  const Operator& op = find_operator("reverse_sequence");
  const Tensor x({kFloat32, {2, 2}});
  const Tensor lengths = Tensor::of({1, 2});
  const auto refused = [&](const std::vector<Tensor>& inputs, const NamedAttributes& attributes,
                           const std::string& message) {
    EXPECT_THAT([&] { op.run(inputs, attributes); },
                fails_with(ErrorCode::kType, "reverse_sequence: " + message));
  };
  refused({x, lengths}, {}, "the attribute seq_axis is missing, and has no default");
  refused({x, lengths}, {{"axis", 1}},
          "there is no attribute \"axis\", only: seq_axis, batch_axis");
  refused({x, lengths}, {{"seq_axis", "one"}}, "seq_axis is \"one\", but must be an integer");
  refused({x, x}, {{"seq_axis", 1}}, "lengths has type float32, but must have an integer type");
  refused({x}, {{"seq_axis", 1}}, "got 1 inputs, but takes 2");
}

TEST(Registry, RefusesATakenNameAndAnIncompleteDeclaration) {
  EXPECT_THAT([] { register_operator(find_operator("reverse")); },
              fails_with(ErrorCode::kValue, "an operator named \"reverse\" exists already"));
  Operator incomplete;
  incomplete.name = "incomplete";
  EXPECT_THROW(register_operator(incomplete), Error);
  EXPECT_THROW(find_operator("incomplete"), Error);
}

}  // namespace
}  // namespace restride::test
