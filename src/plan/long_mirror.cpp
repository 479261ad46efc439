#include "plan/long_mirror.hpp"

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

/// The destination is cut into blocks of `block_` positions. The first pass leaves each block with
/// its final elements, but column by column. The second transposes each block where it lies.
class TwoPasses {
 public:
  TwoPasses(const Move& move, int64_t columns, const Context& context)
      : move_(move), along_(mirrored_axis(move)), lengths_(columns) {
    const int64_t line = kCacheLine / std::bit_floor<uint64_t>(move.width);
    block_ = std::max<int64_t>(64 * kKiB / (columns * move.width) / line, 2) * line;
    pitch_ = odd_lines(block_ * move.width);
    Bundle cols;
    for (size_t axis = move.axes.size() - 1; axis > along_; --axis) cols.add(move.axes[axis]);
    valid_ = list_lengths(move, cols, {0, cols.axes.back().extent, move.lengths}, extent(),
                          context.set, lengths_.data());
    for (const int64_t direction : {0, 1}) {
      runs_[direction].width = move.width;
      runs_[direction].cols = {block_, move.width, direction == 0 ? move.width : -move.width};
    }
    copy_ = cpu::copy_kernel(context.set, runs_[0]);
  }

  bool fits_scratch() const { return pitch_ * std::ssize(lengths_) <= kScratchBytes; }

  bool run(const Context& context) const {
    Move plain = move_;
    plain.lengths = nullptr;
    Ints extents;
    for (Axis& axis : plain.axes) {
      axis = {axis.extent, axis.dst_stride, axis.src_stride};
      extents.push_back(extents.size() < along_    ? 1
                        : extents.size() == along_ ? block_
                                                   : axis.extent);
    }
    const int64_t cost = 2 * plain.size() * plain.width;
    for (const auto pass : {&TwoPasses::scatter, &TwoPasses::transpose_in_place}) {
      for_each_box(plain, extents, cost, context,
                   [&](Move& box, const Context& inner, const Ints& start) {
                     (this->*pass)(box, start[along_], inner);
                     return true;
                   });
    }
    return valid_;
  }

 private:
  int64_t extent() const { return move_.axes[along_].extent; }

  /// Gives one side of the box the strides of columns that are `pitch` apart.
  void lay_columns(Move& box, int64_t Axis::*stride, int64_t pitch) const {
    box.axes[along_].*stride = box.width;
    for (size_t axis = box.axes.size() - 1; axis > along_; pitch *= box.axes[axis--].extent)
      box.axes[axis].*stride = pitch;
  }

  void scatter(Move& box, int64_t first, const Context& context) const {
    const int64_t width = box.width;
    const int64_t end = first + box.axes[along_].extent;
    const int64_t row_bytes = box.axes[along_].dst_stride;
    Byte* const top = box.dst - first * row_bytes;
    const Byte* column = box.dst = scratch(Scratch::kSource);
    lay_columns(box, &Axis::dst_stride, pitch_);
    run_move(box, context);
    if (context.explanation != nullptr) return context.explain("each column to its blocks");

    for (int64_t col = 0; col < std::ssize(lengths_); ++col, column += pitch_) {
      // Positions `to..to + count` get the column's from `from` on, or from there backwards.
      const auto put = [&](int64_t to, int64_t count, int64_t from, bool backwards) {
        while (count > 0) {
          const int64_t start = to - to % block_;
          const int64_t height = std::min(block_, extent() - start);
          const cpu::Tile run{.dst = top + start * row_bytes + (col * height + to - start) * width,
                              .src = column + (from - first) * width,
                              .cols = std::min(count, start + height - to),
                              .width = width};
          copy_.run(runs_[backwards], run);
          to += run.cols;
          from += backwards ? -run.cols : run.cols;
          count -= run.cols;
        }
      };
      const int64_t turn = std::clamp(lengths_[col], first, end);
      put(lengths_[col] - turn, turn - first, turn - 1, true);
      put(turn, end - turn, turn, false);
    }
  }

  void transpose_in_place(Move& box, int64_t /*first*/, const Context& context) const {
    const int64_t column_bytes = box.axes[along_].extent * box.width;
    Move save;
    box.src = save.dst = scratch(Scratch::kSource);
    save.src = box.dst;
    save.width = column_bytes;
    save.axes = {{std::ssize(lengths_), pitch_, column_bytes}};
    run_move(save, context);
    lay_columns(box, &Axis::src_stride, pitch_);
    Context in_cache = context;
    in_cache.prefetch = false;
    run_move(box, in_cache);
  }

  const Move& move_;
  size_t along_;
  Vector<int64_t> lengths_;
  bool valid_ = true;
  int64_t block_ = 0;
  int64_t pitch_ = 0;
  cpu::Job runs_[2];
  cpu::Kernel copy_{};
};

}  // namespace

bool for_each_entry(const Move& move, const Context& context,
                    FunctionRef<void(Move&, const Context&, size_t, int64_t)> step) {
  const size_t axis = mirrored_axis(move);
  Ints extents;
  int64_t entries = 1;
  for (const Axis& each : move.axes) {
    extents.push_back(each.length_stride != 0 ? 1 : each.extent);
    if (each.length_stride != 0) entries *= each.extent;
  }
  // Few entries are taken one by one, each by all threads.
  const bool few = entries < 4 * int64_t{context.threads};
  return for_each_box(move, extents, few ? 0 : 2 * move.size() * move.width, context,
                      [&](Move& entry, Context inner, const Ints& /*start*/) {
                        int64_t length = 0;
                        const bool valid =
                            cpu::read_lengths(context.set, entry.length_type, entry.lengths, 0, 1,
                                              entry.axes[axis].extent, &length);
                        entry.lengths = nullptr;
                        for (Axis& each : entry.axes)
                          each = {each.extent, each.dst_stride, each.src_stride};
                        if (few) inner.threads = context.threads;
                        step(entry, inner, axis, length);
                        return valid;
                      });
}

std::optional<bool> try_by_entries(const Move& move, const Context& context) {
  int64_t elements = 1;
  for (const Axis& axis : move.axes) {
    if (axis.length_stride == 0) {
      elements *= axis.extent;
    } else if (axis.dst_stride < 4 * kCacheLine || std::abs(axis.src_stride) < 4 * kCacheLine) {
      return std::nullopt;  // Entries share cache lines.
    }
  }
  if (elements < 8 * kKiB || move.width >= kCacheLine) return std::nullopt;
  if (context.explanation != nullptr) context.explain("entry by entry");
  return for_each_entry(move, context,
                        [&](Move& entry, Context inner, size_t axis, int64_t length) {
                          inner.stream = context.stream;
                          Move rest = entry;
                          rest.advance(rest.axes[axis], length);
                          rest.axes[axis].extent -= length;
                          entry.axes[axis].extent = length;
                          entry.reverse(axis);
                          run_move(entry, inner);
                          run_move(rest, inner);
                        });
}

std::optional<bool> try_in_two_passes(const Move& move, const Context& context) {
  const size_t along = mirrored_axis(move);
  const Run run = innermost_run(move);
  const int64_t row_bytes = move.axes[along].dst_stride;
  const auto inner = std::span(move.axes).subspan(along + 1);
  if (!has_interleaved_lengths(move) || run.outer_axes > along ||
      row_bytes > cpu::kLongestTable * move.width ||
      move.axes[along].extent * std::min(row_bytes, kCacheLine) <= 256 * kKiB ||
      std::ranges::count_if(move.axes, reads_values) != 1 ||
      std::ranges::none_of(inner, reads_values)) {
    return std::nullopt;
  }
  const TwoPasses passes(move, row_bytes / move.width, context);
  if (!passes.fits_scratch()) return std::nullopt;
  if (context.explanation != nullptr) context.explain("in two passes");
  return passes.run(context);
}

}  // namespace restride
