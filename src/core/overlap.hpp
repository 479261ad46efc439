#pragma once

#include <span>

#include "restride/core/tensor.hpp"

// Whether tensors share bytes, judged by address. The answers are exact for every view that slicing
// and transposing can make. For contrived strides the search gives up and says that they do.
namespace restride {

/// How far a view's bytes lie below the element at position zero, and above its start.
struct Reach {
  int64_t below = 0;
  int64_t above = 0;
};

/// Nothing for a view without bytes.
Reach reach_of(const TensorType& type, const Strides& strides);

bool overlap(const Tensor& a, const Tensor& b);

/// Whether `byte` lies between the lowest and the highest byte of `tensor`.
bool lies_within(const Byte* byte, const Tensor& tensor);

/// Whether two positions of `tensor` share a byte.
bool overlaps_itself(const Tensor& tensor);

/// Whether any two of `tensors` share a byte.
bool any_overlap(std::span<const Tensor> tensors);

}  // namespace restride
