#include "ops/rules.hpp"

namespace restride::builtin {
namespace {

void shape_function(const Signature& call, TensorTypes& results) {
  results.emplace_back(call.input(0));
}

void describe(const Arguments& call, Work& work) { work.add_copy(call.outputs[0], call.input(0)); }

}  // namespace

Operator declare_copy() {
  return {.name = "copy",
          .summary = "Makes a contiguous copy of any strided view.",
          .inputs = {{"x"}},
          .attributes = {},
          .shape_function = shape_function,
          .describe = describe};
}

}  // namespace restride::builtin
