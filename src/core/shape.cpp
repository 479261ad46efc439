#include "restride/core/shape.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"

namespace restride {

int64_t byte_size(const TensorType& type) {
  if (type.shape.size() > kMaxRank) {
    fail(ErrorCode::kValue, "a tensor would have {} axes, but the limit is {}", type.shape.size(),
         kMaxRank);
  }
  if (type.dtype.width < 0) {
    fail(ErrorCode::kValue, "an element has {} bytes, but needs 0 or more", type.dtype.width);
  }
  // Zeros are left out of the product, so that an empty tensor's strides cannot overflow either.
  int64_t bytes = std::max<int64_t>(type.dtype.width, 1);
  bool empty = type.dtype.width == 0;
  for (const int64_t extent : type.shape) {
    if (extent < 0) {
      fail(ErrorCode::kValue, "an extent is {}, but must be 0 or more", extent_to_string(extent));
    }
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      fail(ErrorCode::kValue, "shape {} of {} would take 2^63 bytes or more", to_string(type.shape),
           type.dtype.name());
    }
  }
  return empty ? 0 : bytes;
}

void check_type(TensorType type) {
  for (int64_t& extent : type.shape) {
    if (extent == kUnknown || is_symbol(extent)) extent = 1;
  }
  byte_size(type);
}

int64_t element_count(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, multiply_extents);
}

Strides contiguous_strides(const TensorType& type) {
  Strides strides(type.shape.size(), 0);
  int64_t stride = type.dtype.width;
  for (size_t axis = strides.size(); axis-- > 0; stride *= type.shape[axis]) strides[axis] = stride;
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) {
    if (!text.empty()) text += ", ";
    text += extent_to_string(extent);
  }
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace restride
