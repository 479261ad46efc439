#include "ops/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace restride {
namespace {

bool is_readable_integer(DType type) {
  return type.is_integer() &&
         (type.width == 8 || type.width == 4 || type.width == 2 || type.width == 1);
}

}  // namespace

std::string AttributeSpec::allowed() const {
  if (kind == Kind::kWord) return fmt::format("one of {:?}", fmt::join(choices, ", "));
  return kind == Kind::kInt ? "an integer" : "an integer or a list of integers";
}

void check_attribute(const AttributeSpec& spec, const Attribute& value) {
  using Kind = AttributeSpec::Kind;
  ErrorCode code = ErrorCode::kType;
  if (value.is_none()) {
    if (spec.default_value && spec.default_value->is_none()) return;
  } else if (spec.kind != Kind::kWord) {
    if (value.is_int() || (value.is_list() && spec.kind == Kind::kInts)) return;
  } else if (value.is_word()) {
    if (std::ranges::find(spec.choices, value.as_word()) != spec.choices.end()) return;
    code = ErrorCode::kValue;
  }
  fail(code, "{} is {}, but must be {}", spec.name, value.to_string(), spec.allowed());
}

void infer_results(const Operator& op, const Signature& call, TensorTypes& results) {
  if (call.inputs.size() != op.inputs.size()) {
    fail(ErrorCode::kType, "got {} inputs, but takes {}", call.inputs.size(), op.inputs.size());
  }
  if (call.attributes.size() != op.attributes.size()) {
    fail(ErrorCode::kType, "got {} attributes, but takes {}", call.attributes.size(),
         op.attributes.size());
  }
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const DType type = call.input(i).dtype;
    if (op.inputs[i].types == InputSpec::Types::kInteger && !is_readable_integer(type)) {
      fail(ErrorCode::kType, "{} has type {}, but must have an integer type", op.inputs[i].name,
           type.name());
    }
  }
  for (size_t i = 0; i < op.attributes.size(); ++i) {
    check_attribute(op.attributes[i], call.attributes[i]);
  }
  op.shape_function(call, results);
  for (const TensorType& result : results) {
    if (result.shape.size() > kMaxRank) {
      fail(ErrorCode::kValue, "the result would have {} axes, but the limit is {}",
           result.shape.size(), kMaxRank);
    }
  }
}

size_t checked_axis(std::string_view argument, int64_t axis, size_t rank, std::string_view tensor) {
  const auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count) return axis < 0 ? axis + count : axis;
  if (rank == 0) fail(ErrorCode::kValue, "{} is {}, but {} has no axes", argument, axis, tensor);
  fail(ErrorCode::kValue, "{} is {}, but {} has rank {}: an axis must be from {} to {}", argument,
       axis, tensor, rank, -count, count - 1);
}

}  // namespace restride
