#include "core/overlap.hpp"

#include <set>

#include "oracles.hpp"

namespace restride::test {
namespace {

/// Any strides at all, within `memory`.
Tensor wild_view(Random& random, std::vector<Byte>& memory, DType type, const Shape& shape) {
  Strides strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) strides.push_back(random.between(-30, 30));
  return {memory.data() + memory.size() / 2 + random.between(-20, 20), {type, shape}, strides};
}

Shape small_shape(Random& random) {
  Shape shape(random.between(1, 3), 0);
  for (int64_t& extent : shape) extent = random.between(1, 4);
  return shape;
}

/// Whether any byte is named twice, by one tensor or by two.
bool repeats_a_byte(const std::vector<Tensor>& tensors, bool within_one) {
  std::set<const Byte*> seen;
  bool repeated = false;
  for (const Tensor& tensor : tensors) {
    std::set<const Byte*> own;
    for_each_position(tensor.shape(), [&](const Ints& position) {
      for (int64_t i = 0; i < tensor.dtype().width; ++i) {
        const Byte* byte = element_at(tensor, position) + i;
        repeated |= (!own.insert(byte).second && within_one) || seen.contains(byte);
      }
    });
    seen.merge(own);
  }
  return repeated;
}

TEST(Overlap, IsExact) {
  Random random(1);
  std::vector<Byte> memory(1000);
  for (int trial = 0; trial < 5000; ++trial) {
    const Tensor a =
        wild_view(random, memory, DType::opaque(random.between(1, 4)), small_shape(random));
    const Tensor b =
        wild_view(random, memory, DType::opaque(random.between(1, 4)), small_shape(random));
    ASSERT_EQ(overlap(a, b), repeats_a_byte({a, b}, false)) << trial;
    ASSERT_EQ(overlaps_itself(a), repeats_a_byte({a}, true)) << trial;
    ASSERT_EQ(any_overlap(std::vector{a, b}) || overlaps_itself(a) || overlaps_itself(b),
              repeats_a_byte({a, b}, true));
  }
}

TEST(Overlap, AnyOutThatSharesMemoryWithTheInputGetsTheRightResult) {
  Random random(2);
  std::vector<Byte> memory(1000);
  for (int trial = 0; trial < 5000; ++trial) {
    std::generate(memory.begin(), memory.end(), std::ref(random.engine()));
    const Tensor x =
        wild_view(random, memory, DType::opaque(random.between(1, 2)), small_shape(random));
    const Tensor out = wild_view(random, memory, x.dtype(), x.shape());
    const Ints axes = random_axes(random, x.rank());
    const auto expected = reversed(x, axes);
    if (repeats_a_byte({out}, true)) {
      ASSERT_THROW(reverse(x, axes, out), Error);
    } else {
      ASSERT_TRUE(holds(reverse(x, axes, out), expected)) << trial;
    }
  }
}

RESTRIDE_ON_EVERY_INSTRUCTION_SET(LargeInPlace);

TEST_P(LargeInPlace, NeedsNoTemporary) {
  Random random(3);
  set_num_threads(3);
  for (const Shape& shape :
       {Shape{3, 100'003}, {100'003, 3}, {5, 7, 9001}, {9001, 37}, {2, 301, 301}}) {
    const Tensor x = guarded(random, {kInt16, shape});
    for (const Ints& axes : {Ints{0}, {1}, {0, 1}}) {
      const auto expected = reversed(x, axes);
      EXPECT_TRUE(holds(reverse(x, axes, x), expected)) << to_string(shape) << to_string(axes);
    }
    for (const int64_t seq : {0, 1}) {
      const Tensor lengths = random_integers(random, kInt64, {shape[1 - seq]}, 0, shape[seq]);
      const auto expected = reversed_sequences(x, lengths, seq, 1 - seq);
      empty_cache();
      EXPECT_TRUE(holds(reverse_sequence(x, lengths, seq, 1 - seq, x), expected))
          << to_string(shape);
      EXPECT_EQ(cache_size(), 0);  // A temporary would have ended up there.
    }
  }
}

}  // namespace
}  // namespace restride::test
