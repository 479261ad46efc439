#pragma once

#include <new>

#include "core/fail.hpp"
#include "restride/ops/operator.hpp"

namespace restride {

/// Checks a call against the operator's declaration, and then runs its shape function.
void infer_results(const Operator& op, const Signature& call, TensorTypes& results);

/// Throws unless the declaration allows `value`.
void check_attribute(const AttributeSpec& spec, const Attribute& value);

/// Runs `body`, and puts the operator's name before the message of any error.
template <class Body>
decltype(auto) in_name_of(const Operator& op, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", op.name, error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kMemory, "{}: out of memory", op.name);
  }
}

}  // namespace restride
