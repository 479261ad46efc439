#include "restride/graph/constant.hpp"

#include "core/fail.hpp"

namespace restride {

Constant::Constant(Tensor tensor)
    : recipe_{tensor.type(), byte_size(tensor.type()), {}}, held_(std::move(tensor)) {}

Tensor Constant::make() const {
  if (!recipe_.make)
    fail(ErrorCode::kType, "tensors of type {} are carried, but not read", type().dtype.name());
  return recipe_.make();
}

Tensor Constant::read() const {
  const std::lock_guard lock(mutex_);
  return held_ ? *held_ : make();
}

const Tensor& Constant::held() const {
  const std::lock_guard lock(mutex_);
  if (!held_) {
    held_ = make();
    recipe_.make = nullptr;  // And with it, the constants that this one was made from.
  }
  return *held_;
}

}  // namespace restride
