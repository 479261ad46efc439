#pragma once

#include "compute/compute.hpp"
#include "onnx/meaning/inference.hpp"

namespace restride::onnx {

/// The result has the shape of the first input.
void infer_same_shape(Site& site);
/// The result has the shape to which all inputs broadcast.
void infer_broadcast(Site& site);

/// On symbolic integers. A truth is 0 or 1.
int64_t apply_to_symbols(compute::Binary function, int64_t a, int64_t b, Symbols& symbols);

}  // namespace restride::onnx
