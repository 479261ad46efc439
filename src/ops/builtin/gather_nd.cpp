#include "ops/rules.hpp"

namespace restride::builtin {
namespace {

void shape_function(const Signature& call, TensorTypes& results) {
  const Shape& x = call.input(0).shape;
  const Shape& indices = call.input(1).shape;
  const int64_t batch_dims = call.attributes[0].as_int();
  if (batch_dims < 0 || batch_dims >= std::min(std::ssize(x), std::ssize(indices))) {
    fail(ErrorCode::kValue,
         "batch_dims is {}, but must be 0 or more and below the ranks of x, {}, and indices, {}",
         batch_dims, x.size(), indices.size());
  }
  check_batch_axes(x, indices, batch_dims);
  const int64_t depth = indices.back();
  if (depth < 1 || depth > std::ssize(x) - batch_dims) {
    fail(ErrorCode::kValue, "the last axis of indices has {} entries, but must have from 1 to {}",
         extent_to_string(depth), std::ssize(x) - batch_dims);
  }
  Shape shape(indices.begin(), indices.end() - 1);
  shape.append(x.begin() + batch_dims + depth, x.end());
  results.emplace_back(TensorType{call.input(0).dtype, std::move(shape)});
}

void describe(const Arguments& call, Work& work) {
  const Tensor& x = call.input(0);
  const Tensor& indices = call.input(1);
  const size_t batch_dims = call.attributes[0].as_int();
  const size_t tuples = indices.rank() - 1;
  const size_t rest = batch_dims + indices.shape().back();
  Move& move = work.add_move(call.outputs[0], x);
  for (size_t i = 0; i < batch_dims; ++i) move.axes[i].src_stride = x.strides()[i];
  for (size_t i = 0; i < tuples; ++i) move.axes[i].index_stride = indices.strides()[i];
  for (size_t i = rest; i < x.rank(); ++i) move.axes[tuples + i - rest].src_stride = x.strides()[i];
  for (size_t axis = batch_dims; axis < rest; ++axis) {
    const auto component = static_cast<int64_t>(axis - batch_dims);
    const int64_t extent = x.shape()[axis];
    move.look_up(
        {extent, x.strides()[axis], IndexMode::kRaise, component * indices.strides().back()},
        indices);
    work.checks.push_back(
        {Check::Kind::kIndices, &indices, "indices", axis, extent, extent > 0, component});
  }
}

}  // namespace

Operator declare_gather_nd() {
  return {.name = "gather_nd",
          .summary = "Picks entries by tuples of indices into the leading axes.",
          .inputs = {{"x"}, {"indices", InputSpec::Types::kInteger}},
          .attributes = {{"batch_dims", Kind::kInt, 0}},
          .shape_function = shape_function,
          .describe = describe};
}

}  // namespace restride::builtin
