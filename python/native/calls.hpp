#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "restride/core/error.hpp"
#include "restride/ops/operator.hpp"

// In each of these, a call's arguments are the operator's inputs, then its attributes, then `out`.
namespace restride::python {

/// A built-in function that runs `op`, with the least overhead that CPython offers. It hands
/// other libraries' arrays to their modules, unless it is the `direct` one that those call.
nanobind::object bind(const Operator& op, bool direct);

/// A NumPy view of another library's array. Anything else stays as it is.
nanobind::object readable(nanobind::handle object);

std::string explain(const Operator& op, const nanobind::tuple& arguments);

/// Sets the Python exception that stands for `error`.
void raise(const Error& error);

}  // namespace restride::python
