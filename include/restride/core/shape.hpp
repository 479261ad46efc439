#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "restride/core/dtype.hpp"
#include "restride/core/extent.hpp"
#include "restride/core/small_vector.hpp"

namespace restride {

using Ints = SmallVector<int64_t, 6>;
using Shape = Ints;
using Strides = Ints;  ///< In bytes; any may be negative, zero or unaligned.

inline constexpr size_t kMaxRank = 64;

/// All that shape inference knows of a tensor.
struct TensorType {
  DType dtype;
  Shape shape;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// The size of a contiguous tensor. Throws where an extent is negative, the rank is above
/// `kMaxRank` or the size overflows.
int64_t byte_size(const TensorType& type);

/// Throws where no tensor could have this type, whatever its symbols and unknown extents are.
void check_type(TensorType type);

/// The product of the extents, which may be symbolic.
int64_t element_count(const Shape& shape);

/// The strides of a row-major tensor, whose size has been checked.
Strides contiguous_strides(const TensorType& type);

/// "(2, 3)", "(5,)" or "(batch, ?)".
std::string to_string(const Shape& shape);

}  // namespace restride
