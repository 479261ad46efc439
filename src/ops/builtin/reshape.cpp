#include "ops/rules.hpp"

namespace restride::builtin {
namespace {

void shape_function(const Signature& call, TensorTypes& results) {
  const TensorType& x = call.input(0);
  const Attribute& wanted = call.attributes[0];
  check_at_least("shape", wanted, -1);
  Shape shape(wanted.as_ints().begin(), wanted.as_ints().end());
  if (std::ranges::count(shape, -1) > 1) {
    fail(ErrorCode::kValue, "shape is {}, but only one extent may be -1", wanted.to_string());
  }
  const int64_t size = element_count(x.shape);
  int64_t* open = std::ranges::find(shape, -1);
  bool fits = true;
  if (open == shape.end()) {
    fits = may_equal(element_count(shape), size);
  } else {
    *open = 1;
    const int64_t others = element_count(shape);
    *open = divide_extents(size, others);
    fits = others != 0 && (*open != kUnknown || !is_known(size) || !is_known(others));
  }
  if (!fits) {
    fail(ErrorCode::kValue, "shape is {}, but must hold the {} elements of x, which has shape {}",
         wanted.to_string(), extent_to_string(size), to_string(x.shape));
  }
  results.emplace_back(TensorType{x.dtype, std::move(shape)});
}

void describe(const Arguments& call, Work& work) {
  const Tensor& x = call.input(0);
  const Tensor& out = call.outputs[0];
  if (out.contiguous()) {
    add_flattening(work, out.mutable_data(), x);
  } else if (x.contiguous()) {
    work.add_copy(out, Tensor(x.data(), out.type()));
  } else {
    work.needs_contiguous_outputs = true;
  }
}

}  // namespace

Operator declare_reshape() {
  return {.name = "reshape",
          .summary = "Gives the elements, in row-major order, another shape.",
          .inputs = {{"x"}},
          .attributes = {{"shape", Kind::kShape}},
          .shape_function = shape_function,
          .describe = describe};
}

}  // namespace restride::builtin
