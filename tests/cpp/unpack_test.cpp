#include "oracles.hpp"

namespace restride::test {
namespace {

using ::testing::ElementsAre;

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Unpack);

TEST_P(Unpack, MatchesIndexLoop) {
  repeat(600, [](Random& random) {
    const Tensor x = guarded_view(random, random_type(random, 1));
    const int64_t axis = random.between(0, std::ssize(x.shape()) - 1);
    if (x.shape()[axis] > 300) return;
    expect_results(random, "unpack", {x}, {{"axis", axis}}, unpacked(x, axis));
  });
}

TEST(UnpackCall, GivesScalarsOfAVector) {
  const Tensors parts = unpack(Tensor::of({7, 8, 9}));
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(parts[2].rank(), 0);
  EXPECT_THAT(values_of<int>(parts[2]), ElementsAre(9));
  EXPECT_THAT(
      [] {
        unpack(Tensor::of({7, 8, 9}), 0, 2);
      },
      fails_with(ErrorCode::kValue, "unpack: num is 2, but axis 0 of x has 3 entries"));
}

}  // namespace
}  // namespace restride::test
