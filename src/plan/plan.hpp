#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/cpu/kernels.hpp"
#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// A move as calls of one kernel. The kernel takes two axes of the nest, in tiles; the plan walks
/// the tiles and the other axes, and shares them among threads.
class Plan {
 public:
  /// `move` is normalised and outlives the plan, which takes the kernel's axes out of it.
  Plan(Move& move, const Context& context);

  /// Compares the move's values with `lowest` and `highest`, and moves nothing.
  Plan(Move& move, int64_t lowest, int64_t highest, const Context& context);

  /// Interleaves two to four moves like `move`, whose sources lie at `sources` from its own. Its
  /// innermost axis is contiguous in the source, and leaves room for just them in the destination.
  Plan(Move& move, std::span<const int64_t> sources, const Context& context);

  /// False where an index or a length was out of range.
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
    kColumns,  ///< Tall bands: the kernel reads or works out something once for all rows.
  };

  void describe_source();
  void resolve_single_index();
  Axis take_axis(size_t position);
  Axis take_innermost() { return move_.axes.empty() ? Axis{} : take_axis(move_.axes.size() - 1); }
  void take_two_innermost();

  void choose_for_affine();
  void choose_for_mirror();
  void choose_for_lookup();
  bool try_interleave(size_t nearest);
  void choose_interleaving(const Axis& cols);
  bool try_pattern();
  void choose_transposing(size_t rows, size_t cols);

  void cut_tiles(Tiling tiling);
  bool run_tiles(int64_t first, int64_t end) const;

  Move& move_;
  const Context& context_;
  cpu::Job job_;
  cpu::Kernel kernel_{};
  std::unique_ptr<cpu::Pattern> pattern_;
  bool scalar_ = false;
  bool values_valid_ = true;
  bool buffered_ = false;  ///< Tiles go through a small buffer, from which they are streamed.

  int64_t tile_rows_ = 1;
  int64_t tile_cols_ = 1;
  int64_t tile_width_ = 1;
  int64_t tiles_ = 1;
  int64_t cost_ = 0;
  int threads_ = 1;
};

/// Whether the move picks single bytes from a table that fits in registers.
inline bool is_byte_table(const Move& move) {
  return move.width == 1 && move.lookups.size() == 1 && move.lookups[0].extent <= 256;
}

/// The largest tile that is streamed through a buffer.
inline constexpr int64_t kStreamBufferBytes = 16 * kKiB;

/// "3-byte elements over 1080 (dst 5760, src 5760) x 1920 (dst 3, src -3)".
std::string to_string(const Move& move);

}  // namespace restride
