#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "restride/ops/operator.hpp"

// NumPy arrays as tensors, through NumPy's C API, which is fast and takes every element type.
namespace restride::python {

namespace nb = nanobind;

using Objects = SmallVector<nb::object, 2>;

void import_numpy();

/// `object` itself if it is an array, and else what NumPy makes of it.
nb::object as_input_array(nb::handle object, const InputSpec& spec);

/// Throws unless `object` is an array that can stand for `out`.
void check_out_array(nb::handle object);

/// A view of the array's memory. The array must outlive it.
Tensor view_of(nb::handle array, std::string_view name);

/// New arrays of the element type of `model`. The large ones come from the cache.
void add_new_arrays(Objects& arrays, const TensorTypes& types, nb::handle model);

/// For anything that `numpy.dtype` accepts.
DType dtype_from(nb::handle description, std::string_view name);

}  // namespace restride::python
