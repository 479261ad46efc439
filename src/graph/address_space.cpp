#include "graph/address_space.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/overlap.hpp"

namespace restride {

Tensor AddressSpace::add(const TensorType& type, const Strides& strides) {
  const auto [below, above] = strides.empty() ? Reach{0, byte_size(type)} : reach_of(type, strides);
  if (above > (int64_t{1} << 56) || next_ > kFirstAddress / 2 * 3) {
    fail(ErrorCode::kMemory, "cannot allocate {} bytes", above);
  }
  buffers_.push_back({next_, next_ + below});
  next_ += below + above + kCacheLine;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<Byte*>(buffers_.back().origin), type, strides};
}

bool AddressSpace::is_imaginary(const Byte* address) {
  return distance(nullptr, address) >= kFirstAddress;
}

size_t AddressSpace::buffer_of(const Byte* address) const {
  return std::ranges::upper_bound(buffers_, distance(nullptr, address), {}, &Buffer::begin) -
         buffers_.begin() - 1;
}

Byte* AddressSpace::resolve(const Byte* address, std::span<const Byte* const> real) const {
  if (is_imaginary(address)) {
    const size_t buffer = buffer_of(address);
    address = real[buffer] + (distance(nullptr, address) - buffers_[buffer].origin);
  }
  return const_cast<Byte*>(address);
}

}  // namespace restride
