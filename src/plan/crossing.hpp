#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "restride/plan/move.hpp"

namespace restride {

/// Numbers of a move's axes, innermost first.
using AxisList = SmallVector<size_t, 4>;

/// Whether vectors have lanes of that width.
constexpr bool is_lane(int64_t width) { return width <= 8 && (width & (width - 1)) == 0; }

/// The destination's innermost axis. Only an axis of destinations can come after it.
size_t innermost_axis(const Move& move);

/// The innermost axes, as far as they follow one another in the destination and can share a table.
struct Columns {
  explicit Columns(const Move& move)
      : axes{innermost_axis(move)}, count(move.axes[axes[0]].extent) {}

  /// The axis that could be added next.
  std::optional<size_t> next(const Move& move) const;
  void add(const Move& move, size_t axis);

  AxisList axes;
  int64_t count;
};

/// A move whose source runs along other axes than its destination does, seen as a matrix.
struct Crossing {
  /// Nothing where both run the same way.
  static std::optional<Crossing> find(const Move& move);

  Columns cols;
  AxisList rows;
  int64_t row_count = 1;
  int64_t row_step = 0;  ///< In the source. Some steps may land in gaps.
  /// The elements are lanes, and rows and columns are dense enough to be transposed in vectors.
  bool in_vectors = false;
};

}  // namespace restride
