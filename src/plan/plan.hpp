#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "kernels/cpu/kernels.hpp"
#include "plan/bundle.hpp"
#include "plan/context.hpp"
#include "plan/crossing.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// A move as calls of one kernel. The kernel takes rows and columns, each an axis of the nest or a
/// bundle of them, in tiles. The plan walks the tiles and the other axes, and shares them among
/// threads.
class Plan {
 public:
  /// `move` is normalised and outlives the plan, which takes the kernel's axes out of it.
  Plan(Move& move, const Context& context);

  /// Compares the move's values with `lowest` and `highest`, and moves nothing.
  Plan(Move& move, int64_t lowest, int64_t highest, const Context& context);

  /// Fills the rows of `move` by a pattern with paces. Its source's strides are 0.
  Plan(Move& move, std::unique_ptr<cpu::Pattern> woven, const Context& context);

  /// False where an index or a length was out of range. Where the context wants an explanation,
  /// gives that instead.
  bool run() const;

  /// Runs the `share`th of `shares` equal parts of the tiles, on the calling thread.
  bool run_share(int64_t share, int64_t shares) const;

  /// What the plan costs, in bytes of copying.
  int64_t cost() const { return cost_; }

  /// The kernel, the tiles, the instruction set and the threads.
  std::string to_string() const;

  /// Whether the kernel copies narrow elements one by one.
  bool is_scalar() const { return scalar_; }

 private:
  enum class Tiling : uint8_t {
    kRows,    ///< Whole rows, in the destination's order.
    kBlocks,  ///< Near squares: the source runs along one axis and the destination along the other.
    kBands,   ///< Tall bands: the kernel reads or works out something once for all rows.
  };

  /// Who follows the indices or lengths.
  enum class Steering : uint8_t { kKernel, kColumnTable, kOuterLoops };

  class Walker;

  void describe_source();
  void resolve_single_index();
  void take_axes(const AxisList& rows, const AxisList& cols);
  void take_innermost_and(std::optional<size_t> rows);
  void take_two_innermost();
  std::optional<size_t> plain_axis_outside(size_t axis) const;
  void steer_outside_kernel();

  /// Whether a table would cost more to list than it saves.
  bool is_small() const { return move_.size() < 128; }

  void choose();
  bool try_crossing(const Crossing& crossing);
  bool try_interleave(const Crossing& crossing);
  bool try_deinterleave(const Crossing& crossing);
  bool try_pattern(int64_t most_terms);
  void choose_transposing(const Crossing& crossing);
  void choose_rows(std::optional<size_t> rows);
  void choose_offsets(const Columns& given);

  void choose_for_mirror();
  void share_lengths_among_rows();
  bool try_blends();
  void choose_for_lookup();
  bool try_shared_offsets();
  void choose_gather();

  void cut_tiles(Tiling tiling);
  void cut_rows();
  void cut_blocks();
  void cut_bands();

  Move& move_;
  const Context& context_;
  cpu::Job job_;
  const Byte* src_begin_ = nullptr;
  const Byte* src_end_ = nullptr;
  /// The axes that tiles cut.
  Axis row_axis_;
  Axis col_axis_;
  /// These have axes only where the kernel takes a table of them. Rows that share a length have a
  /// pitch without one.
  Bundle rows_;
  Bundle cols_;
  Steering steering_ = Steering::kKernel;
  cpu::Kernel kernel_{};
  std::unique_ptr<cpu::Pattern> pattern_;
  bool scalar_ = false;
  bool values_valid_ = true;
  bool buffered_ = false;  ///< Tiles go through a small buffer, from which they are streamed.

  int64_t band_bytes_ = 16 * kKiB;  ///< How wide `Tiling::kBands` may be.
  int64_t tile_rows_ = 1;
  int64_t tile_cols_ = 1;
  int64_t tile_width_ = 1;
  int64_t tiles_ = 1;
  int64_t cost_ = 0;
  int threads_ = 1;
};

/// Whether the kernels for whole runs serve the axis.
inline bool is_dense(const Axis& axis, int64_t width) {
  return axis.dst_stride == width && (std::abs(axis.src_stride) == width || axis.src_stride == 0);
}

/// Whether the move picks single bytes from a table that fits in registers.
inline bool is_byte_table(const Move& move) {
  return move.width == 1 && move.lookups.size() == 1 && move.lookups[0].extent <= 256;
}

/// "3-byte elements over 1080 (dst 5760, src 5760) x 1920 (dst 3, src -3)".
std::string to_string(const Move& move);

}  // namespace restride
