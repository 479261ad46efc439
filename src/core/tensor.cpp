#include "restride/core/tensor.hpp"

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "restride/core/memory.hpp"

namespace restride {
namespace {

/// Fills `strides` for row-major order, and returns the number of elements.
int64_t lay_out(const TensorType& type, Strides& strides) {
  strides.resize(type.shape.size());
  int64_t count = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = count * type.dtype.width;
    count *= type.shape[axis];
  }
  return count;
}

}  // namespace

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  data_ = static_cast<Byte*>(allocate(byte_size(type_)));
  owner_.reset(data_, deallocate);
  size_ = lay_out(type_, strides_);
}

void Tensor::check_layout() {
  if (byte_size(type_) > 0 && data_ == nullptr) {
    fail(ErrorCode::kValue, "a view of shape {} has a null pointer", to_string(shape()));
  }
  if (strides_.empty()) {
    size_ = lay_out(type_, strides_);
    return;
  }
  if (strides_.size() != rank()) {
    fail(ErrorCode::kValue, "a view has {} strides, but its shape {} needs {}", strides_.size(),
         to_string(shape()), rank());
  }
  // Far beyond any address space, and low enough that sums of offsets cannot overflow.
  constexpr int64_t kLongestReach = int64_t{1} << 56;
  size_ = 1;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t extent = shape()[axis];
    size_ *= extent;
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
  Strides dense;
  if (lay_out(type_, dense) == 0) return true;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape()[axis] > 1 && strides_[axis] != dense[axis]) return false;
  }
  return true;
}

void Tensor::check_elements(size_t width, size_t alignment) const {
  if (static_cast<int64_t>(width) != dtype().width) {
    fail(ErrorCode::kType, "elements of {} bytes were asked of a {} tensor", width, dtype().name());
  }
  if (!contiguous() || misalignment(data_, static_cast<int64_t>(alignment)) != 0) {
    fail(ErrorCode::kValue, "elements() needs a contiguous, aligned tensor");
  }
}

void Tensor::refuse_writing() { fail(ErrorCode::kValue, "the tensor is read-only"); }

}  // namespace restride
