#pragma once

#include <algorithm>
#include <new>

#include "core/fail.hpp"
#include "restride/ops/operator.hpp"

namespace restride {

/// Checks a call against the operator's declaration, and then runs its shape function.
void infer_results(const Operator& op, const Signature& call, TensorTypes& results);

// Each throws unless the declaration allows it.
void check_input_count(const Operator& op, size_t count);
void check_input_type(const InputSpec& spec, DType type);
void check_attribute(const AttributeSpec& spec, const Attribute& value);

/// Throws unless `out` can take results of these types.
void check_out(std::span<const Tensor> out, const TensorTypes& types, bool many);

[[noreturn]] void refuse_attribute_name(const Operator& op, std::string_view name);

/// The attributes in their declared order, with defaults for those not named. `named` holds pairs
/// of a name and an attribute.
template <class Pairs, class Item = typename Pairs::value_type::second_type>
SmallVector<Item, 4> in_declared_order(const Operator& op, const Pairs& named) {
  SmallVector<const Item*, 4> given(op.attributes.size(), nullptr);
  for (const auto& [name, item] : named) {
    const auto spec = std::ranges::find(op.attributes, name, &AttributeSpec::name);
    if (spec == op.attributes.end()) refuse_attribute_name(op, name);
    given[spec - op.attributes.begin()] = &item;
  }
  SmallVector<Item, 4> attributes;
  for (const AttributeSpec& spec : op.attributes) {
    if (const Item* item = given[attributes.size()]) {
      attributes.emplace_back(*item);
    } else if (spec.default_value) {
      attributes.emplace_back(*spec.default_value);
    } else {
      fail(ErrorCode::kType, "{}: the attribute {} is missing, and has no default", op.name,
           spec.name);
    }
  }
  return attributes;
}

/// Runs `body`, and puts `name`, an operator's, before the message of any error.
template <class Function>
decltype(auto) in_name_of(std::string_view name, const Function& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", name, error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kMemory, "{}: out of memory", name);
  }
}

}  // namespace restride
