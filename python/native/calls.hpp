#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "restride/core/error.hpp"
#include "restride/ops/operator.hpp"

// In each of these, a call's arguments are the operator's inputs, then its attributes, then `out`.
namespace restride::python {

/// A built-in function that runs `op`, with the least overhead that CPython offers.
nanobind::object bind(const Operator& op);

std::string explain(const Operator& op, const nanobind::tuple& arguments);

/// Sets the Python exception that stands for `error`.
void raise(const Error& error);

}  // namespace restride::python
