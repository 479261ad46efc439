// The planner by itself: what normalising leaves of a nest, and how it is shared among threads.

#include "plan/in_place.hpp"
#include "plan/normalise.hpp"
#include "plan/plan.hpp"
#include "support.hpp"

namespace restride::test {
namespace {

using ::testing::HasSubstr;
using Role = Axis::Role;

Byte memory[4096];

Move nest(int64_t width, std::initializer_list<Axis> axes) {
  Move move;
  move.dst = memory + 1024;
  move.src = memory + 3072;
  move.width = width;
  move.axes = axes;
  return move;
}

std::string normalised(Move move) {
  normalise(move);
  return to_string(move);
}

TEST(Normalise, MakesOneElementOfAContiguousCopy) {
  EXPECT_EQ(normalised(nest(4, {{2, 60, 60}, {1, 999, 7}, {3, 20, 20}, {5, 4, 4}})),
            "120-byte elements");
}

TEST(Normalise, MergesAxesThatAreReversedTogether) {
  EXPECT_EQ(normalised(nest(4, {{7, 36, 36}, {3, 12, -12}, {3, 4, -4}})),
            "4-byte elements over 7 (dst 36, src 36) x 9 (dst 4, src -4)");
}

TEST(Normalise, FollowsTheDestinationUpwards) {
  Move move = nest(2, {{3, -2, 10}, {5, 6, 2}});
  normalise(move);
  EXPECT_EQ(to_string(move), "2-byte elements over 5 (dst 6, src 2) x 3 (dst 2, src -10)");
  EXPECT_EQ(move.dst, memory + 1024 - 4);
  EXPECT_EQ(move.src, memory + 3072 + 20);
}

TEST(Normalise, KeepsMirroredAndIndexedAxesApart) {
  Move move = nest(4, {{2, 48, 48, 0, 8}, {3, 16, 16, 0, 0, Role::kMirrored}, {4, 4, 4}});
  move.lengths = memory;
  EXPECT_EQ(normalised(move),
            "16-byte elements over 2 (dst 48, src 48, lengths 8) x 3 mirrored (dst 16, src 16)");
}

TEST(Normalise, PlacesDestinationsInTheOrderOfTheSource) {
  Move move = nest(1, {{4, 5, 15}, {5, 1, 1}, {3, 0, -5, 0, 0, Role::kDestinations}});
  move.destinations = {0, 100, 200};
  normalise(move);
  EXPECT_EQ(to_string(move), "5-byte elements over 4 (dst 5, src 15) x 3 destinations (src 5)");
  EXPECT_EQ(move.destinations, (Ints{200, 100, 0}));
}

TEST(Plan, KeepsSmallWorkOnOneThreadAndSharesLargeWork) {
  Context context;
  context.threads = 8;
  const auto plan = [&](int64_t count) {
    Move move = nest(4, {{count, 4, -4}});
    return Plan(move, context).to_string();
  };
  EXPECT_THAT(plan(10'000), HasSubstr(", 1 thread"));
  EXPECT_THAT(plan(160'000), HasSubstr(", 3 threads"));
  EXPECT_THAT(plan(10'000'000), HasSubstr(", 8 threads"));
}

TEST(InPlace, NeedsTheSameElementsOnBothSides) {
  Move move = nest(4, {{5, 4, -4}});
  move.src = move.dst + 16;
  EXPECT_TRUE(can_run_in_place(move));
  move.src += 4;
  EXPECT_FALSE(can_run_in_place(move));
}

}  // namespace
}  // namespace restride::test
