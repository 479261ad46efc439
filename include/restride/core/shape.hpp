#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "restride/core/dtype.hpp"
#include "restride/core/small_vector.hpp"

namespace restride {

using Ints = SmallVector<int64_t, 6>;
using Shape = Ints;
using Strides = Ints;  ///< In bytes; any may be negative, zero or unaligned.

inline constexpr size_t kMaxRank = 64;

/// An extent that shape inference does not know. Tensors with data never have one.
inline constexpr int64_t kUnknown = -1;

constexpr bool is_known(int64_t extent) { return extent >= 0; }

/// False only where the two extents are certain to differ.
constexpr bool may_equal(int64_t a, int64_t b) { return a == b || !is_known(a) || !is_known(b); }

/// All that shape inference knows of a tensor.
struct TensorType {
  DType dtype;
  Shape shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// The size of a contiguous tensor. Throws where an extent is negative, the rank is above
/// `kMaxRank` or the size overflows.
int64_t byte_size(const TensorType& type);

/// "(2, 3)", "(5,)" or "(?, 3)".
std::string to_string(const Shape& shape);

}  // namespace restride
