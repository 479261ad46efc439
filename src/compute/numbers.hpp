#pragma once

#include <cstdint>
#include <string_view>

#include "restride/core/tensor.hpp"

// Elements of any numeric type, as one wide integer or as a double.
namespace restride::compute {

__extension__ using Wide = __int128;

[[noreturn]] void refuse_inexact(std::string_view what);

/// Bool counts as an integer. Throws on a type that is neither that nor a float.
bool is_float(DType type);

Wide load_whole(DType type, const Byte* element);
bool fits(DType type, Wide value);
/// Drops the bits that do not fit.
void store_whole(DType type, Wide value, Byte* element);

double load_float(DType type, const Byte* element);
/// Rounds to the nearest float32. Throws where a 16-bit float would have to be rounded.
void store_float(DType type, double value, Byte* element);

/// Walks a tensor that is broadcast to a shape, in row-major order.
class Cursor {
 public:
  Cursor(const Tensor& tensor, const Shape& shape);

  const Byte* next() {
    const Byte* element = data_ + offset_;
    for (size_t axis = shape_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++position_[axis] < shape_[axis]) break;
      offset_ -= strides_[axis] * std::exchange(position_[axis], 0);
    }
    return element;
  }

 private:
  const Byte* data_;
  int64_t offset_ = 0;
  Shape shape_;
  Strides strides_;
  Ints position_;
};

/// A new tensor, each of whose elements `write` is given in turn.
template <class Write>
Tensor generate(const TensorType& type, const Write& write) {
  Tensor result(type);
  Byte* element = result.mutable_data();
  for (int64_t i = 0; i < result.size(); ++i, element += type.dtype.width) write(element);
  return result;
}

}  // namespace restride::compute
