#include "plan/two_passes.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "plan/boxes.hpp"
#include "plan/bundle.hpp"
#include "plan/normalise.hpp"
#include "plan/run_move.hpp"
#include "plan/staged.hpp"

namespace restride {
namespace {

/// A move's destination as blocks of rows. The rows are the positions of one axis, and the axes
/// inside that, which leave no gap, are the columns.
class Blocks {
 public:
  Blocks(const Move& move, size_t along)
      : along(along),
        rows(move.axes[along]),
        columns(rows.dst_stride / move.width),
        plain_(without_values(move)) {
    const int64_t line = kCacheLine / std::bit_floor<uint64_t>(move.width);
    height = std::max<int64_t>(64 * kKiB / rows.dst_stride / line, 2) * line;
    pitch = odd_lines(height * move.width);
  }

  /// Gives `step` each block as a plain move, and its first row.
  void for_each(const Context& context,
                FunctionRef<void(Move&, const Context&, int64_t)> step) const {
    Ints extents(along, 1);
    extents.push_back(height);
    while (extents.size() < plain_.axes.size())
      extents.push_back(plain_.axes[extents.size()].extent);
    for_each_box(plain_, extents, 2 * plain_.size() * plain_.width, context,
                 [&](Move& block, const Context& inner, const Ints& start) {
                   step(block, inner, start[along]);
                   return true;
                 });
  }

  /// Between the passes: the offset of an element from the first row, and the rows that follow it.
  std::pair<int64_t, int64_t> place_of(int64_t row, int64_t col) const {
    const int64_t start = row - row % height;
    const int64_t count = std::min(height, rows.extent - start);
    return {start * rows.dst_stride + (col * count + row - start) * plain_.width,
            start + count - row};
  }

  /// Gives one side of a block the strides of columns in scratch.
  void lay_columns(Move& block, int64_t Axis::*stride) const {
    block.axes[along].*stride = block.width;
    int64_t step = pitch;
    for (size_t axis = block.axes.size() - 1; axis > along; step *= block.axes[axis--].extent)
      block.axes[axis].*stride = step;
  }

  void transpose_each(const Context& context) const {
    for_each(context, [&](Move& block, Context inner, int64_t /*first*/) {
      Move save;
      save.src = block.dst;
      block.src = save.dst = scratch(Scratch::kSource);
      save.width = block.axes[along].extent * block.width;
      save.axes = {{columns, pitch, save.width}};
      run_move(save, inner);
      lay_columns(block, &Axis::src_stride);
      inner.prefetch = false;
      run_move(block, inner);
    });
  }

  size_t along;
  Axis rows;
  int64_t columns;
  int64_t height = 0;
  int64_t pitch = 0;  ///< From one column to the next, in scratch.

 private:
  Move plain_;
};

/// Transposes each block of the source, and sends each of its columns to where that belongs.
bool scatter_mirrored(const Move& move, const Blocks& blocks, const Context& context) {
  const int64_t width = move.width;
  Bundle cols;
  for (size_t axis = move.axes.size() - 1; axis > blocks.along; --axis) cols.add(move.axes[axis]);
  Vector<int64_t> lengths(blocks.columns);
  const bool valid = list_lengths(move, cols, {0, cols.axes.back().extent, move.lengths},
                                  blocks.rows.extent, context.set, lengths.data());
  cpu::Job forwards;
  forwards.width = width;
  forwards.cols = {blocks.height, width, width};
  cpu::Job backwards = forwards;
  backwards.cols.src_stride = -width;
  const cpu::Kernel copy = cpu::copy_kernel(context.set, forwards);

  blocks.for_each(context, [&](Move& block, const Context& inner, int64_t first) {
    const int64_t end = first + block.axes[blocks.along].extent;
    Byte* const top = block.dst - first * blocks.rows.dst_stride;
    const Byte* column = block.dst = scratch(Scratch::kSource);
    blocks.lay_columns(block, &Axis::dst_stride);
    run_move(block, inner);
    if (inner.explanation != nullptr) return inner.explain("each column to its blocks");

    for (int64_t col = 0; col < blocks.columns; ++col, column += blocks.pitch) {
      const auto send = [&](int64_t from, int64_t to, int64_t count, const cpu::Job& job) {
        cpu::Tile run{.src = column + (from - first) * width, .width = width};
        for (; count > 0;
             count -= run.cols, to += run.cols, run.src += run.cols * job.cols.src_stride) {
          const auto [offset, room] = blocks.place_of(to, col);
          run.dst = top + offset;
          run.cols = std::min(count, room);
          copy.run(job, run);
        }
      };
      const int64_t turn = std::clamp(lengths[col], first, end);
      send(turn - 1, lengths[col] - turn, turn - first, backwards);
      send(turn, turn, end - turn, forwards);
    }
  });
  return valid;
}

/// Gathers from one column of the table at a time, which then stays in the cache.
bool gather_columns(const Move& move, const Blocks& blocks, const Context& context) {
  const Axis& rows = blocks.rows;
  const int64_t whole_blocks = rows.extent / blocks.height;
  Ints extents(move.axes.size(), 1);
  extents[blocks.along] = rows.extent;
  // A large column is shared by all threads, since they share the cache that holds it.
  const bool large = move.lookups[0].extent * std::abs(move.lookups[0].stride) > kMiB;
  const int64_t cost = large ? 0 : 16 * move.size();
  return for_each_box(move, extents, cost, context, [&](Move& column, Context inner, const Ints&) {
    const int64_t col = distance(move.dst, column.dst) % rows.dst_stride / move.width;
    Byte* const top = column.dst - col * move.width;
    if (large) inner.threads = context.threads;
    Move last = column;
    last.advance(rows, whole_blocks * blocks.height);
    last.axes = {{rows.extent % blocks.height, move.width, 0, rows.index_stride}};
    last.dst = top + blocks.place_of(whole_blocks * blocks.height, col).first;
    column.axes = {scaled(rows, whole_blocks, blocks.height),
                   {blocks.height, move.width, 0, rows.index_stride}};
    column.dst = top + blocks.place_of(0, col).first;
    const bool valid = run_move(column, inner);
    return run_move(last, inner) && valid;
  });
}

/// The axis of the rows, where the move is of either kind.
std::optional<size_t> find_rows(const Move& move) {
  const auto& axes = move.axes;
  if (std::ranges::count_if(axes, reads_values) != 1) return std::nullopt;
  const size_t reader = std::ranges::find_if(axes, reads_values) - axes.begin();
  if (move.mirrors()) {
    const size_t along = mirrored_axis(move);
    const bool too_long =
        axes[along].extent * std::min(axes[along].dst_stride, kCacheLine) > 256 * kKiB;
    return has_interleaved_lengths(move) && reader > along && too_long ? std::optional(along)
                                                                       : std::nullopt;
  }
  const Lookup& lookup = move.lookups[0];
  const int64_t column_bytes = lookup.extent * std::abs(lookup.stride);
  const bool by_columns = move.lookups.size() == 1 && reader == 0 && axes.size() > 1 &&
                          axes[0].src_stride == 0 &&
                          std::abs(axes.back().src_stride) >= column_bytes;
  // A band of a shorter table fits scratch. Each line of a column has to be picked from several
  // times.
  const bool pays = move.width <= 4 && lookup.extent > 4 * kKiB &&
                    axes[0].extent * kCacheLine >= 2 * column_bytes;
  return by_columns && pays ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace

std::optional<bool> try_in_two_passes(const Move& move, const Context& context) {
  const auto along = find_rows(move);
  if (!along || innermost_run(move).outer_axes > *along ||
      move.axes[*along].dst_stride > cpu::kLongestTable * move.width) {
    return std::nullopt;
  }
  const Blocks blocks(move, *along);
  if (blocks.pitch * blocks.columns > kScratchBytes) return std::nullopt;
  if (context.explanation != nullptr) context.explain("in two passes");
  const bool valid = (move.mirrors() ? scatter_mirrored : gather_columns)(move, blocks, context);
  blocks.transpose_each(context);
  return valid;
}

}  // namespace restride
