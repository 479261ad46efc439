#pragma once

#include <span>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "restride/ops/operator.hpp"
#include "restride/restride.h"

// Between C's arguments and the library's.
namespace restride::c {

/// Runs `body`, and turns whatever it throws into a status and this thread's message.
restride_status guarded(FunctionRef<void()> body) noexcept;

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::kValue, "{} is null", name);
  return *pointer;
}

template <class T>
std::span<T> items_of(T* first, size_t count, std::string_view name) {
  return {count == 0 ? first : &required(first, name), count};
}

SmallVector<Tensor, 4> views_of(const DLTensor* tensors, size_t count, std::string_view name);

const Operator& operator_named(const char* name);

using GivenAttributes = SmallVector<std::pair<std::string_view, Attribute>, 4>;

/// `element` is the type of the operator's first input.
GivenAttributes attributes_from(const restride_attribute* attributes, size_t count, DType element);

}  // namespace restride::c
