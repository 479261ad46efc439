#pragma once

#include <cstdint>
#include <span>

#include "restride/core/tensor.hpp"

namespace restride {

/// Gives each tensor of a program, before it exists, addresses that no real memory has. Operators
/// then describe their moves as usual, and each run puts the real addresses in.
class AddressSpace {
 public:
  /// A view of a new buffer, whose number is the count of those before it.
  Tensor add(const TensorType& type, const Strides& strides = {});

  size_t size() const { return buffers_.size(); }

  static bool is_imaginary(const Byte* address);
  /// The buffer that an imaginary address lies in.
  size_t buffer_of(const Byte* address) const;

  /// The real address, given that of each buffer's first element. A real one stays as it is.
  Byte* resolve(const Byte* address, std::span<const Byte* const> real) const;

 private:
  struct Buffer {
    int64_t begin;
    int64_t origin;
  };

  static constexpr int64_t kFirstAddress = int64_t{1} << 62;

  SmallVector<Buffer, 8> buffers_;
  int64_t next_ = kFirstAddress;
};

}  // namespace restride
