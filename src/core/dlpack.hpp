#pragma once

#include <dlpack/dlpack.h>

#include "restride/core/tensor.hpp"

namespace restride {

/// Throws where elements are not whole bytes.
DType dtype_from_dlpack(DLDataType type);
/// Throws where DLPack has no such type.
DLDataType to_dlpack(DType type);

/// The type of DLPack that has this name. Throws where there is none.
DType dtype_named(std::string_view name);

/// Also for a tensor without data.
TensorType type_of(const DLTensor& tensor);
/// In bytes.
Strides strides_of(const DLTensor& tensor, const TensorType& type);

/// A writable view. Throws on a device other than the CPU and CUDA's.
Tensor view_of(const DLTensor& tensor);

}  // namespace restride
