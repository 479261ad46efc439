// Moves and plans as text.

#include <fmt/core.h>

#include "plan/plan.hpp"

namespace restride {

std::string to_string(const Move& move) {
  std::string loops;
  for (const Axis& axis : move.axes) {
    loops += fmt::format("{}{}", loops.empty() ? " over " : " x ", axis.extent);
    if (axis.role == Axis::Role::kMirrored) loops += " mirrored";
    loops += axis.role == Axis::Role::kDestinations ? " destinations ("
                                                    : fmt::format(" (dst {}, ", axis.dst_stride);
    loops += fmt::format("src {}", axis.src_stride);
    if (axis.index_stride != 0) loops += fmt::format(", indices {}", axis.index_stride);
    if (axis.length_stride != 0) loops += fmt::format(", lengths {}", axis.length_stride);
    loops += ")";
  }
  for (const Lookup& lookup : move.lookups) {
    loops += fmt::format(", chosen from {} (src {})", lookup.extent, lookup.stride);
  }
  return fmt::format("{}-byte elements{}", move.width, loops);
}

std::string Plan::to_string() const {
  const int64_t threads = std::min<int64_t>(threads_, tiles_);
  return fmt::format("kernel: {}, {}, {} tile{} of {}x{}, {} thread{}{}", kernel_.name,
                     restride::to_string(context_.set), tiles_, tiles_ == 1 ? "" : "s", tile_rows_,
                     tile_cols_, threads, threads == 1 ? "" : "s",
                     buffered_ || job_.stream ? ", streaming stores" : "");
}

}  // namespace restride
