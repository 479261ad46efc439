#include "restride/core/tensor.hpp"

#include "core/arithmetic.hpp"
#include "core/device_runtime.hpp"
#include "core/fail.hpp"
#include "restride/core/memory.hpp"

namespace restride {
namespace {

/// For a shape whose size has been checked.
int64_t product_of(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

}  // namespace

Tensor::Tensor(TensorType type, int device) : type_(std::move(type)), device_(device) {
  const int64_t bytes = byte_size(type_);
  if (device == kHost)
    owner_.reset(allocate(bytes), deallocate);
  else
    owner_ = device_runtime().allocate(device, bytes);
  data_ = static_cast<Byte*>(const_cast<void*>(owner_.get()));
  strides_ = contiguous_strides(type_);
  size_ = product_of(shape());
}

void Tensor::check_layout() {
  if (byte_size(type_) > 0 && data_ == nullptr) {
    fail(ErrorCode::kValue, "a view of shape {} has a null pointer", to_string(shape()));
  }
  size_ = product_of(shape());
  if (strides_.empty()) {
    strides_ = contiguous_strides(type_);
    return;
  }
  if (strides_.size() != rank()) {
    fail(ErrorCode::kValue, "a view has {} strides, but its shape {} needs {}", strides_.size(),
         to_string(shape()), rank());
  }
  // Far beyond any address space, and low enough that sums of offsets cannot overflow.
  constexpr int64_t kLongestReach = int64_t{1} << 56;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t extent = shape()[axis];
    if (extent <= 1) strides_[axis] = 0;  // Never used, and NumPy leaves any number there.
    int64_t reach = 0;
    if (__builtin_mul_overflow(strides_[axis], extent, &reach) || reach > kLongestReach ||
        reach < -kLongestReach) {
      fail(ErrorCode::kValue, "axis {} of a view has {} steps of {} bytes: more than 2^56 in all",
           axis, extent, strides_[axis]);
    }
  }
}

bool Tensor::contiguous() const {
  if (size_ == 0) return true;
  int64_t dense = dtype().width;
  for (size_t axis = rank(); axis-- > 0; dense *= shape()[axis]) {
    if (shape()[axis] > 1 && strides_[axis] != dense) return false;
  }
  return true;
}

void Tensor::check_elements(size_t width, size_t alignment) const {
  if (static_cast<int64_t>(width) != dtype().width) {
    fail(ErrorCode::kType, "elements of {} bytes were asked of a {} tensor", width, dtype().name());
  }
  if (device_ != kHost || !contiguous() ||
      misalignment(data_, static_cast<int64_t>(alignment)) != 0) {
    fail(ErrorCode::kValue, "elements() needs a contiguous, aligned tensor on the host");
  }
}

void Tensor::refuse_writing() { fail(ErrorCode::kValue, "the tensor is read-only"); }

}  // namespace restride
