#include "oracles.hpp"

namespace restride::test {
namespace {

using ::testing::ElementsAre;

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Reverse);

TEST_P(Reverse, MatchesIndexLoop) {
  repeat(600, [](Random& random) {
    const Tensor x = guarded_view(random, random_type(random, 0));
    const Ints axes = random_axes(random, x.rank());
    expect_results(random, "reverse", {x}, {{"axis", axes}}, {reversed(x, axes)});
  });
}

TEST_P(Reverse, InPlace) {
  repeat(300, [](Random& random) {
    const Tensor x = guarded_view(random, random_type(random, 0), true);
    const Ints axes = random_axes(random, x.rank());
    const auto expected = reversed(x, axes);
    const std::string plan = find_operator("reverse").explain({x}, {{"axis", axes}}, {&x, 1});
    reverse(x, axes, x);
    EXPECT_TRUE(holds(x, expected)) << plan;
    EXPECT_THAT(plan, ::testing::Not(::testing::HasSubstr("temporary")));
  });
}

TEST(ReverseCall, TakesOneAxisSeveralOrNone) {
  const int values[] = {1, 2, 3, 4, 5, 6};
  const Tensor x = Tensor::view(values, {2, 3});
  EXPECT_THAT(values_of<int>(reverse(x)), ElementsAre(6, 5, 4, 3, 2, 1));
  EXPECT_THAT(values_of<int>(reverse(x, -1)), ElementsAre(3, 2, 1, 6, 5, 4));
  EXPECT_THAT(values_of<int>(reverse(x, 0)), ElementsAre(4, 5, 6, 1, 2, 3));
  EXPECT_THAT(values_of<int>(reverse(x, {0, 1})), ElementsAre(6, 5, 4, 3, 2, 1));
  EXPECT_THAT(values_of<int>(reverse(x, {})), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(ReverseCall, RefusesBadAxes) {
  const Tensor x({kFloat32, {2, 3}});
  EXPECT_THAT(
      [&] {
        reverse(x, {1, -1});
      },
      fails_with(ErrorCode::kValue,
                 "reverse: axis is (1, -1), which names axis 1 twice: each may appear once"));
  EXPECT_THAT([&] { reverse(x, 2); },
              fails_with(ErrorCode::kValue,
                         "reverse: axis is 2, but x has rank 2: an axis must be from -2 to 1"));
}

}  // namespace
}  // namespace restride::test
