#include <bitset>

#include "core/fail.hpp"
#include "restride/ops/operator.hpp"

namespace restride::builtin {
namespace {

std::bitset<kMaxRank> reversed_axes(const Attribute& axes, size_t rank) {
  std::bitset<kMaxRank> reversed;
  if (axes.is_none()) return reversed.set();
  for (const int64_t given : axes.as_ints()) {
    const size_t axis = checked_axis("axis", given, rank);
    if (reversed[axis]) {
      fail(ErrorCode::kValue, "axis is {}, which names axis {} twice: each may appear once",
           axes.to_string(), axis);
    }
    reversed[axis] = true;
  }
  return reversed;
}

void shape_function(const Signature& call, TensorTypes& results) {
  reversed_axes(call.attributes[0], call.input(0).shape.size());
  results.emplace_back(call.input(0));
}

void describe(const Arguments& call, Work& work) {
  const Tensor& x = call.input(0);
  Move& move = work.add_copy(call.outputs[0], x);
  const auto reversed = reversed_axes(call.attributes[0], x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (reversed[axis]) move.reverse(axis);
  }
}

}  // namespace

Operator declare_reverse() {
  return {.name = "reverse",
          .summary = "Reverses one axis, several, or all.",
          .inputs = {{"x"}},
          .attributes = {{"axis", AttributeSpec::Kind::kInts, Attribute(std::nullopt)}},
          .shape_function = shape_function,
          .describe = describe};
}

}  // namespace restride::builtin
