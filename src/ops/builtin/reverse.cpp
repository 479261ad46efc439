#include "restride/ops/operator.hpp"

namespace restride::builtin {
namespace {

void shape_function(const Signature& call, TensorTypes& results) {
  if (!call.attributes[0].is_none())
    checked_axes("axis", call.attributes[0], call.input(0).shape.size());
  results.emplace_back(call.input(0));
}

void describe(const Arguments& call, Work& work) {
  const Tensor& x = call.input(0);
  Move& move = work.add_copy(call.outputs[0], x);
  if (call.attributes[0].is_none()) {
    for (size_t axis = 0; axis < x.rank(); ++axis) move.reverse(axis);
  } else {
    for (const size_t axis : checked_axes("axis", call.attributes[0], x.rank())) move.reverse(axis);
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
