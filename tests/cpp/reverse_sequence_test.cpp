#include "oracles.hpp"

namespace restride::test {
namespace {

using ::testing::ElementsAre;

struct Case {
  Case(Random& random, bool in_place)
      : x(guarded_view(random, random_type(random, 2), in_place)),
        seq(random.between(0, rank() - 1)),
        batch((seq + random.between(1, rank() - 1)) % rank()),
        lengths(
            random_integers(random, random.integer_type(), {x.shape()[batch]}, 0, x.shape()[seq])),
        expected(reversed_sequences(x, lengths, seq, batch)) {}

  int64_t rank() const { return std::ssize(x.shape()); }

  Tensor x;
  int64_t seq;
  int64_t batch;
  Tensor lengths;
  std::vector<Byte> expected;
};

RESTRIDE_ON_EVERY_INSTRUCTION_SET(ReverseSequence);

TEST_P(ReverseSequence, MatchesIndexLoop) {
  repeat(600, [](Random& random) {
    const Case c(random, false);
    expect_results(random, "reverse_sequence", {c.x, c.lengths},
                   {{"seq_axis", c.seq}, {"batch_axis", c.batch}}, {c.expected});
  });
}

TEST_P(ReverseSequence, InPlace) {
  repeat(300, [](Random& random) {
    const Case c(random, true);
    reverse_sequence(c.x, c.lengths, c.seq, c.batch, c.x);
    EXPECT_TRUE(holds(c.x, c.expected));
  });
}

TEST_P(ReverseSequence, FindsOneBadLength) {
  repeat(200, [](Random& random) {
    const Case c(random, true);
    if (c.x.shape()[c.batch] == 0) return;
    const Tensor lengths =
        random_integers(random, kInt64, c.lengths.shape(), 0, c.x.shape()[c.seq]);
    const int64_t bad = random.choose<int64_t>({-1, c.x.shape()[c.seq] + 1, INT64_MAX, INT64_MIN});
    std::memcpy(const_cast<Byte*>(element_at(lengths, {random.between(0, lengths.size() - 1)})),
                &bad, sizeof(bad));
    const auto before = bytes_of(c.x);
    EXPECT_THROW(reverse_sequence(c.x, lengths, c.seq, c.batch), Error);
    EXPECT_THROW(reverse_sequence(c.x, lengths, c.seq, c.batch, c.x), Error);
    EXPECT_TRUE(holds(c.x, before));
  });
}

TEST(ReverseSequenceCall, TimeFirst) {
  const double values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Tensor y = reverse_sequence(Tensor::view(values, {3, 3}), Tensor::of({1, 2, 3}), 0, 1);
  EXPECT_THAT(values_of<double>(y), ElementsAre(1, 5, 9, 4, 2, 6, 7, 8, 3));
}

TEST(ReverseSequenceCall, NamesTheBadLength) {
  const Tensor x({kFloat32, {3, 7}});
  EXPECT_THAT(
      [&] {
        reverse_sequence(x, Tensor::of({1, 2, 9}), 1);
      },
      fails_with(ErrorCode::kValue,
                 "reverse_sequence: lengths[2] is 9, but axis 1 of x has 7 steps"));
}

}  // namespace
}  // namespace restride::test
