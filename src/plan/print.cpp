// Moves and plans as text.

#include "core/format.hpp"
#include "plan/plan.hpp"

namespace restride {

std::string to_string(const Move& move) {
  std::string loops;
  for (const Axis& axis : move.axes) {
    loops += formatted("{}{}", loops.empty() ? " over " : " x ", axis.extent);
    if (axis.role == Axis::Role::kMirrored) loops += " mirrored";
    if (axis.role == Axis::Role::kSources) loops += " sources";
    loops += axis.role == Axis::Role::kDestinations ? " destinations ("
                                                    : formatted(" (dst {}, ", axis.dst_stride);
    loops += formatted("src {}", axis.src_stride);
    if (axis.index_stride != 0) loops += formatted(", indices {}", axis.index_stride);
    if (axis.length_stride != 0) loops += formatted(", lengths {}", axis.length_stride);
    loops += ")";
  }
  for (const Lookup& lookup : move.lookups) {
    loops += formatted(", chosen from {} (src {})", lookup.extent, lookup.stride);
  }
  return formatted("{}-byte elements{}", move.width, loops);
}

std::string Plan::to_string() const {
  const int64_t threads = std::min<int64_t>(threads_, tiles_);
  return formatted("kernel: {}, {}, {} tile{} of {}x{}, {} thread{}{}", kernel_.name,
                   restride::to_string(context_.set), tiles_, tiles_ == 1 ? "" : "s",
                   rows_.positions(tile_rows_), cols_.positions(tile_cols_), threads,
                   threads == 1 ? "" : "s", buffered_ || job_.stream ? ", streaming stores" : "");
}

}  // namespace restride
