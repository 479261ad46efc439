#pragma once

#include <span>

#include "restride/core/tensor.hpp"

// Whether tensors share bytes, judged by address. The answers are exact for every view that slicing
// and transposing can make. For contrived strides the search gives up and says that they do.
namespace restride {

bool overlap(const Tensor& a, const Tensor& b);

/// Whether `byte` lies between the lowest and the highest byte of `tensor`.
bool lies_within(const Byte* byte, const Tensor& tensor);

/// Whether two positions of `tensor` share a byte.
bool overlaps_itself(const Tensor& tensor);

/// Whether any two of `tensors` share a byte.
bool any_overlap(std::span<const Tensor> tensors);

}  // namespace restride
