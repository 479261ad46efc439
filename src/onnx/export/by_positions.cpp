// Any operator as ONNX nodes. It only moves elements, so its results on their position numbers are
// the indices of a Gather.

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "onnx/export/emitter.hpp"
#include "restride/ops/call.hpp"

namespace restride::onnx {
namespace {

/// The elements that a call may move, in one row. Position 0 is a zero, for an operator that fills.
class Row {
 public:
  Row(Emitter& emit, DType dtype) : emit_(emit), parts_{emit.flatten(emit.zero(dtype))} {}

  /// Gives the positions of the value's elements, in its shape.
  Tensor append(ValueId value, const Shape& shape) {
    Tensor positions({kInt64, shape});
    const auto numbers = positions.elements<int64_t>();
    std::iota(numbers.begin(), numbers.end(), size_);
    size_ += positions.size();
    // With its size, a runtime refuses an input of another.
    if (!numbers.empty())
      parts_.push_back(emit_.node("Reshape", {value, emit_.list({positions.size()})}));
    return positions;
  }

  ValueId joined() const { return emit_.node("Concat", parts_, int_attribute("axis", 0)); }

 private:
  Emitter& emit_;
  Emitter::Inputs parts_;
  int64_t size_ = 1;
};

Tensor numbered_input(const Exported& call, size_t index, Row& row) {
  const InputSpec& spec = call.node.op->input_spec(index);
  const ValueId input = call.node.inputs[index];
  if (spec.types == InputSpec::Types::kInteger) {
    const Tensor* values = call.emit.contents(input);
    if (values == nullptr)
      fail(ErrorCode::kValue, "it can be saved only if {} is a constant", spec.name);
    return *values;
  }
  const Shape shape = call.emit.shape(input);
  if (!std::ranges::all_of(shape, is_known)) {
    fail(ErrorCode::kValue, "it can be saved only if {} has a fixed shape, but that is {}",
         spec.name, to_string(shape));
  }
  return row.append(input, shape);
}

}  // namespace

Emitter::Inputs export_by_positions(const Exported& call) {
  Emitter& emit = call.emit;
  const Operator& op = *call.node.op;
  Row row(emit, emit.dtype(call.node.inputs[0]));
  std::vector<Tensor> inputs;
  inputs.reserve(call.node.inputs.size());
  for (size_t i = 0; i < call.node.inputs.size(); ++i)
    inputs.push_back(numbered_input(call, i, row));
  std::vector<Attribute> attributes;
  for (size_t i = 0; i < op.attributes.size(); ++i) {
    const bool is_moved = op.attributes[i].kind == AttributeSpec::Kind::kElement;
    attributes.push_back(is_moved ? Attribute(row.append(call.element(i), {})) : call.fixed(i));
  }
  const ValueId elements = row.joined();
  Emitter::Inputs results;
  for (const Tensor& sources : Call(op, detail::addresses_of(inputs), attributes).run())
    results.push_back(emit.node("Gather", {elements, emit.constant(sources)}));
  return results;
}

}  // namespace restride::onnx
