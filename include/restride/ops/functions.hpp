#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "restride/core/tensor.hpp"
#include "restride/ops/attribute.hpp"
#include "restride/ops/call.hpp"
#include "restride/ops/registry.hpp"

// The operators as functions. Each returns a new contiguous tensor, or, given `out`, writes there
// and returns it. `out` has the result's shape and type and any strides, and may overlap any input.
namespace restride {

/// The tensors that a call writes to: none, one, or one for each result.
class Out {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Out() = default;
  Out(const Tensor& tensor) : tensors_(std::span(&tensor, 1)) {}
  template <std::convertible_to<std::span<const Tensor>> Range>
  Out(const Range& tensors) : tensors_(tensors) {}
  // NOLINTEND(google-explicit-constructor)

  /// Runs `op`, with attributes in their declared order.
  Tensors apply(const Operator& op, std::initializer_list<const Tensor*> inputs,
                std::initializer_list<Attribute> attributes) const {
    const Call call(op, inputs, attributes);
    if (!tensors_) return call.run();
    call.run_into(*tensors_);
    return {tensors_->begin(), tensors_->end()};
  }

 private:
  std::optional<std::span<const Tensor>> tensors_;
};

/// For each entry `b` along `batch_axis`, reverses the first `lengths[b]` steps along `seq_axis`.
inline Tensor reverse_sequence(const Tensor& x, const Tensor& lengths, int64_t seq_axis,
                               int64_t batch_axis = 0, Out out = {}) {
  static const Operator& op = find_operator("reverse_sequence");
  return std::move(out.apply(op, {&x, &lengths}, {seq_axis, batch_axis})[0]);
}

/// Reverses one axis, a list of axes, or by default all. The empty list, `{}`, copies.
inline Tensor reverse(const Tensor& x, const Attribute& axis = std::nullopt, Out out = {}) {
  static const Operator& op = find_operator("reverse");
  return std::move(out.apply(op, {&x}, {axis})[0]);
}

/// Picks entries along `axis`. `mode` is "raise", "clip" or "wrap".
inline Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis = 0,
                     int64_t batch_dims = 0, std::string_view mode = "raise", Out out = {}) {
  static const Operator& op = find_operator("gather");
  return std::move(out.apply(op, {&x, &indices}, {axis, batch_dims, mode})[0]);
}

/// One tensor for each position along `axis`. `num`, if given, must equal that extent.
inline Tensors unpack(const Tensor& x, int64_t axis = 0, const Attribute& num = std::nullopt,
                      Out out = {}) {
  static const Operator& op = find_operator("unpack");
  return out.apply(op, {&x}, {axis, num});
}

}  // namespace restride
