#include "oracles.hpp"

namespace restride::test {
namespace {

using ::testing::ElementsAre;

struct Case {
  explicit Case(Random& random) : x(guarded_view(random, random_type(random, 1))) {
    axis = random.between(0, std::ssize(x.shape()) - 1);
    batch_dims = random.one_in(3) ? random.between(0, axis) : 0;
    extent = x.shape()[axis];
    index_shape.append(x.shape().begin(), x.shape().begin() + batch_dims);
    const int64_t others = std::max<int64_t>(byte_size(x.type()) / std::max<int64_t>(extent, 1), 1);
    const int64_t count = random.one_in(2) ? extent : std::min<int64_t>(100'000 / others, 20'000);
    const Shape picked = random.shape(random.choose<int64_t>({0, 1, 1, 1, 2, 3}), count);
    index_shape.append(picked.begin(), picked.end());
  }

  Tensor x;
  int64_t axis;
  int64_t batch_dims;
  int64_t extent;
  Shape index_shape;
};

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Gather);

TEST_P(Gather, MatchesIndexLoop) {
  repeat(800, [](Random& random) {
    const Case c(random);
    if (c.extent == 0) return;
    const auto mode = random.choose<std::string_view>({"raise", "raise", "clip", "wrap"});
    const int64_t reach = mode == "raise" || random.one_in(2) ? c.extent : 3 * c.extent;
    const Tensor indices = random_integers(random, random.integer_type(), c.index_shape,
                                           random.one_in(2) ? 0 : -reach, reach - 1);
    expect_results(random, "gather", {c.x, indices},
                   {{"axis", c.axis}, {"batch_dims", c.batch_dims}, {"mode", mode}},
                   {gathered(c.x, indices, c.axis, c.batch_dims, mode)});
  });
}

TEST_P(Gather, FindsOneBadIndex) {
  repeat(300, [](Random& random) {
    const Case c(random);
    const Tensor indices =
        random_integers(random, kInt64, c.index_shape, 0, std::max<int64_t>(c.extent - 1, 0));
    if (indices.size() == 0) return;
    const Tensor out = guarded(
        random, find_operator("gather").infer({c.x.type(), indices.type()},
                                              {{"axis", c.axis}, {"batch_dims", c.batch_dims}})[0]);
    Ints position;
    for (const int64_t extent : c.index_shape) position.push_back(random.between(0, extent - 1));
    const int64_t bad =
        random.choose<int64_t>({c.extent, -c.extent - 1, INT64_MAX, INT64_MIN, int64_t{1} << 32});
    std::memcpy(const_cast<Byte*>(element_at(indices, position)), &bad, sizeof(bad));
    const auto before = bytes_of(out);
    EXPECT_THROW(gather(c.x, indices, c.axis, c.batch_dims), Error);
    EXPECT_THROW(gather(c.x, indices, c.axis, c.batch_dims, "raise", out), Error);
    EXPECT_TRUE(holds(out, before));
  });
}

TEST(GatherCall, CountsNegativeIndicesFromTheEnd) {
  const float values[] = {1, 2, 3, 4, 5, 6};
  const Tensor y = gather(Tensor::view(values, {2, 3}), Tensor::of({-1, 0}), 1);
  EXPECT_THAT(values_of<float>(y), ElementsAre(3, 1, 6, 4));
}

TEST(GatherCall, TakesHugeUnsignedIndicesAtTheirValue) {
  const Tensor x = Tensor::of({10, 11, 12, 13, 14, 15, 16});
  const std::vector<uint64_t> huge(32, UINT64_MAX);
  const Tensor indices = Tensor::view(huge.data(), {32});
  EXPECT_THAT(
      [&] { gather(x, indices); },
      fails_with(ErrorCode::kIndex,
                 "gather: indices[0] is 18446744073709551615, but axis 0 of x has 7 entries: "
                 "an index must be from -7 to 6"));
  EXPECT_THAT(values_of<int>(gather(x, indices, 0, 0, "clip")), ::testing::Each(16));
  EXPECT_THAT(values_of<int>(gather(x, indices, 0, 0, "wrap")),
              ::testing::Each(10 + UINT64_MAX % 7));
}

}  // namespace
}  // namespace restride::test
