#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "restride/core/device.hpp"
#include "restride/core/dtype.hpp"
#include "restride/core/shape.hpp"

namespace restride {

using Byte = unsigned char;

/// Typed, strided memory. A tensor either shares ownership of its bytes (results do) or is a view
/// of the caller's, which must outlive it. Copying a tensor never copies its bytes.
class Tensor {
 public:
  /// A new contiguous tensor, not initialised, aligned to 64 bytes.
  explicit Tensor(TensorType type, int device = kHost);

  /// A view. `data` is the element at position zero; empty `strides` mean contiguous. The view is
  /// writable unless `data` points to const. It keeps `owner` alive.
  template <class T>
  Tensor(T* data, TensorType type, Strides strides = {}, std::shared_ptr<const void> owner = {})
      : type_(std::move(type)),
        strides_(std::move(strides)),
        data_(static_cast<Byte*>(const_cast<void*>(static_cast<const void*>(data)))),
        owner_(std::move(owner)),
        writable_(!std::is_const_v<T>) {
    check_layout();
  }

  /// The same from arrays, as other libraries describe their tensors.
  Tensor(void* data, DType dtype, size_t rank, const int64_t* shape, const int64_t* strides,
         bool writable)
      : type_{dtype, {shape, shape + rank}},
        strides_(strides, strides + rank),
        data_(static_cast<Byte*>(data)),
        writable_(writable) {
    check_layout();
  }

  /// A view whose element type is `T`'s.
  template <class T>
  static Tensor view(T* data, Shape shape, Strides strides = {}) {
    return {data, {dtype_of<T>(), std::move(shape)}, std::move(strides)};
  }

  /// A new 1-D tensor of `values`.
  template <class T>
  static Tensor of(std::initializer_list<T> values) {
    Tensor tensor({dtype_of<T>(), {std::ssize(values)}});
    std::copy(values.begin(), values.end(), reinterpret_cast<T*>(tensor.data_));
    return tensor;
  }

  /// A new tensor of rank 0.
  template <class T>
  static Tensor scalar(const T& value) {
    Tensor tensor({dtype_of<T>(), {}});
    std::memcpy(tensor.data_, &value, sizeof(T));
    return tensor;
  }

  const TensorType& type() const { return type_; }
  const DType& dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  const Strides& strides() const { return strides_; }
  size_t rank() const { return type_.shape.size(); }
  int64_t size() const { return size_; }
  bool writable() const { return writable_; }
  bool contiguous() const;

  /// The number of the GPU whose memory it is in, or `kHost`.
  int device() const { return device_; }
  /// The same view, said to be of that device's memory. Nothing is copied.
  Tensor on_device(int device) const {
    Tensor view = *this;
    view.device_ = device;
    return view;
  }

  const Byte* data() const { return data_; }
  /// Throws on a read-only view.
  Byte* mutable_data() const {
    if (!writable_) refuse_writing();
    return data_;
  }

  /// The elements of a contiguous tensor on the host. Throws unless `T` has the elements' width and
  /// alignment, and is const where the tensor is read-only.
  template <class T>
  std::span<T> elements() const {
    check_elements(sizeof(T), alignof(T));
    return {reinterpret_cast<T*>(std::is_const_v<T> ? data_ : mutable_data()),
            static_cast<size_t>(size_)};
  }

 private:
  void check_layout();
  void check_elements(size_t width, size_t alignment) const;
  [[noreturn]] static void refuse_writing();

  TensorType type_;
  Strides strides_;
  Byte* data_ = nullptr;
  int64_t size_ = 0;
  std::shared_ptr<const void> owner_;
  int device_ = kHost;
  bool writable_ = true;
};

using Tensors = SmallVector<Tensor, 1>;

}  // namespace restride
