#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "gil.hpp"
#include "objects.hpp"
#include "restride/ops/operator.hpp"

// NumPy arrays as tensors, through NumPy's C API, which is fast and takes every element type.
namespace restride::python {

bool is_numpy_array(nb::handle object);
/// Whether it is an array of another library than NumPy.
bool is_foreign(nb::handle object);

/// `object` itself if it is an array or a tensor, and else what NumPy makes of it.
nb::object as_input_array(nb::handle object, const InputSpec& spec);

/// The arrays of an `out` argument: one, or a sequence of `many`.
Objects out_arrays(nb::handle out, bool many);

/// A view of the array's or tensor's memory. The array must outlive it.
Tensor view_of(nb::handle array, std::string_view name);
Tensors views_of(const Objects& arrays);
/// A view that keeps the array alive.
Tensor shared_view_of(nb::handle array, std::string_view name);

/// `object` as one element of the NumPy type `dtype`, converted as an assignment would.
/// `dtype` may also be a tensor of that type.
Tensor element_from(nb::handle object, nb::handle dtype, std::string_view name);

/// New arrays, of one NumPy type or of one each. The large ones come from the cache.
void add_new_arrays(Objects& arrays, const TensorTypes& types, std::span<const nb::object> dtypes);

nb::handle numpy_dtype_of(nb::handle array);
/// A NumPy array with a copy of the elements.
nb::object array_from(const Tensor& tensor);
/// None for a model's type that no array can have.
nb::object numpy_dtype_for(DType type);

/// For a `torch.dtype`, or anything that `numpy.dtype` accepts.
DType dtype_from(nb::handle description, std::string_view name);

}  // namespace restride::python
