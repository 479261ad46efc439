#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "restride/core/small_vector.hpp"

// Python objects of any kind.
namespace restride::python {

namespace nb = nanobind;

using Objects = SmallVector<nb::object, 4>;

/// Takes over what a function of CPython has returned, or throws its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline Objects objects_in(nb::handle sequence) {
  Objects objects;
  if (PyObject* raw = sequence.ptr(); PyTuple_CheckExact(raw) || PyList_CheckExact(raw)) {
    const std::span items(PySequence_Fast_ITEMS(raw), PySequence_Fast_GET_SIZE(raw));
    objects.reserve(items.size());
    for (PyObject* item : items) objects.push_back(nb::borrow(item));
    return objects;
  }
  for (const nb::handle item : sequence) objects.push_back(nb::borrow(item));
  return objects;
}

/// Takes the objects over.
inline nb::object tuple_of(Objects& objects) {
  nb::object tuple = checked(PyTuple_New(std::ssize(objects)));
  for (size_t i = 0; i < objects.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, objects[i].release().ptr());
  return tuple;
}

}  // namespace restride::python
