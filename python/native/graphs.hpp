#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "arrays.hpp"
#include "restride/graph/graph.hpp"

namespace restride::python {

extern PyTypeObject* value_type;

inline bool is_value(nb::handle object) { return Py_TYPE(object.ptr()) == value_type; }

/// Applies `op` to arguments of which some are values. `rest` is its attributes and then `out`.
nb::object add_node(const Operator& op, const Objects& inputs, std::span<PyObject* const> rest);

/// `value[key]`, by NumPy's basic indexing.
Value index_value(const Value& value, nb::handle key);

void define_graphs(nb::module_& module);
void define_models(nb::module_& module, nb::class_<Graph>& graph);
void define_sessions(nb::module_& module);
void define_traces(nb::module_& module);

}  // namespace restride::python
