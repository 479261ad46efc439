#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "restride/core/small_vector.hpp"
#include "restride/core/tensor.hpp"
#include "restride/kernels/nest.hpp"

namespace restride {

/// A loop nest that copies elements of `width` bytes. At each position `p` of the nest:
///
///     dst[sum of p * dst_stride] = src[sum of p * src_stride]
///
/// With `Map::kMirror`, one axis reads mirrored within the length `values[sum of p *
/// value_stride]`. With `Map::kLookup`, that value is an index, and adds `index * lookup.stride` to
/// the source.
struct Move {
  enum class Map : uint8_t { kAffine, kMirror, kLookup };

  // Not `= default`: value-initialisation would then zero the axes' inline storage.
  Move() {}  // NOLINT(modernize-use-equals-default)

  /// Reads `axis` from its far end.
  void reverse(size_t axis) {
    src += (axes[axis].extent - 1) * axes[axis].src_stride;
    axes[axis].src_stride = -axes[axis].src_stride;
  }

  /// Mirrors `axis`. The caller gives the other axes their strides in `lengths`.
  void mirror(size_t axis, const Tensor& lengths) {
    axes[axis].role = Axis::Role::kMirrored;
    read_values(Map::kMirror, lengths);
  }

  /// Lets `indices` choose along `source_axis`. The caller gives the axes their strides in them.
  void look_up(const Lookup& source_axis, const Tensor& indices) {
    lookup = source_axis;
    read_values(Map::kLookup, indices);
  }

  /// Adds an axis whose position `i` reads `i * src_stride` further on and writes to `targets[i]`.
  /// All targets have the strides of the move's destination.
  void fan_out(std::span<const Tensor> targets, int64_t src_stride);

  /// The number of positions in the nest.
  int64_t size() const {
    int64_t count = 1;
    for (const Axis& axis : axes) count *= axis.extent;
    return count;
  }

  Byte* dst = nullptr;
  const Byte* src = nullptr;
  int64_t width = 0;
  SmallVector<Axis, 6> axes;
  Ints destinations;  ///< For an axis of `Role::kDestinations`: each one's offset from `dst`.

  Map map = Map::kAffine;
  const Byte* values = nullptr;
  DType value_type;
  Lookup lookup;

 private:
  void read_values(Map kind, const Tensor& tensor) {
    map = kind;
    values = tensor.data();
    value_type = tensor.dtype();
  }
};

/// A condition on the values of an input, which holds before anything is written to `out`.
struct Check {
  enum class Kind : uint8_t {
    kIndices,  ///< From `-extent` to `extent - 1`.
    kLengths,  ///< From 0 to `extent`.
  };

  Kind kind;
  const Tensor* values;
  std::string_view name;  ///< Of the argument, for the message.
  size_t axis;            ///< Of `x`, for the message.
  int64_t extent;
  /// The moves read every value and notice a bad one. A new result, which is thrown away on an
  /// error, then needs no separate pass over them.
  bool repeated_by_moves = false;
};

/// All that an operator does.
struct Work {
  /// A move with one axis for each of `destination`'s, all reading the first element of `source`.
  Move& add_move(const Tensor& destination, const Tensor& source);
  /// A plain copy between tensors of one shape.
  Move& add_copy(const Tensor& destination, const Tensor& source);

  SmallVector<Move, 1> moves;
  SmallVector<Check, 1> checks;
};

}  // namespace restride
