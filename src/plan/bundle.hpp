#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/kernels.hpp"
#include "restride/plan/move.hpp"

namespace restride {

inline bool reads_values(const Axis& axis) {
  return axis.index_stride != 0 || axis.length_stride != 0;
}

inline bool depends_on_values(const Axis& axis) {
  return reads_values(axis) || axis.role == Axis::Role::kMirrored;
}

/// Whether a step along the axis is more than a stride in the source.
inline bool is_steered(const Axis& axis) {
  return depends_on_values(axis) || axis.role == Axis::Role::kSources;
}

inline size_t mirrored_axis(const Move& move) {
  return std::ranges::find(move.axes, Axis::Role::kMirrored, &Axis::role) - move.axes.begin();
}

/// The same nest as a plain copy.
inline Move without_values(Move move) {
  move.lengths = nullptr;
  move.lookups.clear();
  for (Axis& axis : move.axes) axis = {axis.extent, axis.dst_stride, axis.src_stride};
  return move;
}

/// Axes that a kernel sees as one. They lie evenly on one side of the move, which for rows is the
/// source and for columns the destination, and a table gives their offsets on the other. So a
/// transposition has long runs on both sides however short its axes are, and indices, lengths and
/// separate tensors are all just entries of a table.
struct Bundle {
  /// Innermost first. Tiles cut only the last.
  SmallVector<Axis, 4> axes;
  /// The positions from one step of the last axis to the next, and how many of them come before the
  /// last gap. Only rows have gaps, where the source is stepped or cropped.
  int64_t pitch = 1;
  int64_t used = 1;

  /// Adds an axis outside the others, with no gap.
  void add(const Axis& axis) {
    if (!axes.empty()) used = pitch *= axes.back().extent;
    axes.push_back(axis);
  }

  int64_t positions(int64_t steps) const { return (steps - 1) * pitch + used; }
};

/// The part of a bundle that a tile takes, and what steers it there.
struct Stretch {
  int64_t first = 0;
  int64_t count = 0;
  /// Null where the kernel or the loops around it follow the indices and lengths.
  const Byte* values = nullptr;
  int64_t mirrored_position = 0;  ///< Where that axis is not in the bundle.
};

/// Lists each row's offset in the destination, or `cpu::kNoRow`. Rows are `step` apart in the
/// source.
void list_rows(const Move& move, const Bundle& rows, int64_t step, const Stretch& stretch,
               int64_t* offsets);

/// Lists each column's length. At most one axis of the bundle reads them.
bool list_lengths(const Move& move, const Bundle& cols, const Stretch& stretch, int64_t most,
                  InstructionSet set, int64_t* lengths);

/// Lists each column's offset in the source. False where an index or a length was out of range.
bool list_columns(const Move& move, const Bundle& cols, const Stretch& stretch, const cpu::Job& job,
                  InstructionSet set, int64_t* offsets);

}  // namespace restride
