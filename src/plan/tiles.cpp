// Cutting a plan into tiles, and running them.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/parallel.hpp"
#include "plan/plan.hpp"

namespace restride {
namespace {

/// Takes consecutive tiles and writes them out in whole cache lines with streaming stores, so that
/// no kernel has to align its own.
class StreamBuffer {
 public:
  explicit StreamBuffer(InstructionSet set) : set_(set) {}

  /// Where to put the bytes that belong at `dst`.
  Byte* place_for(Byte* dst) {
    if (dst != dst_ + held_) {
      finish();
      dst_ = dst;
    }
    return start() + held_;
  }

  /// Streams what has been put, and holds back a last part of a line for the next tile to fill.
  void written(int64_t bytes) {
    held_ += bytes;
    const int64_t rest = misalignment(dst_ + held_, kCacheLine);
    if (rest >= held_) return;
    const Byte* first = start();
    cpu::stream_bytes(set_, dst_, first, held_ - rest);
    dst_ += held_ - rest;
    std::memcpy(bytes_, first + held_ - rest, kCacheLine);
    held_ = rest;
  }

  void finish() {
    if (held_ > 0) std::memcpy(dst_, start(), held_);
    held_ = 0;
  }

 private:
  Byte* start() { return bytes_ + misalignment(dst_, kCacheLine); }

  alignas(kCacheLine) Byte bytes_[kStreamBufferBytes + 2 * kCacheLine];
  InstructionSet set_;
  Byte* dst_ = nullptr;
  int64_t held_ = 0;
};

/// As many of `extent` items of `size` bytes as fit `bytes`: at least one, and where some are left
/// over, a multiple of `multiple` if that many fit.
int64_t fit(int64_t extent, int64_t size, int64_t bytes, int64_t multiple = kCacheLine) {
  if (extent * size <= bytes) return extent;
  const int64_t count = std::max<int64_t>(bytes / size, 1);
  return count < multiple ? count : count / multiple * multiple;
}

/// Takes the last digit, in base `radix`, off `number`.
int64_t take_digit(int64_t& number, int64_t radix) {
  if (number == 0) return 0;
  const int64_t digit = number % radix;
  number /= radix;
  return digit;
}

/// Counts on by `step`; true where `position` has come round to 0.
bool wraps(int64_t& position, int64_t step, int64_t extent) {
  position += step;
  if (position < extent) return false;
  position = 0;
  return true;
}

}  // namespace

void Plan::cut_tiles(Tiling tiling) {
  const Axis& rows = job_.rows;
  const Axis& cols = job_.cols;
  const int64_t width = job_.width;
  const int64_t block_elements = rows.extent * cols.extent;
  const int64_t blocks = move_.size();
  if (!move_.axes.empty()) job_.outer_stride = move_.axes.back().src_stride;
  tile_rows_ = rows.extent;
  tile_cols_ = cols.extent;
  tile_width_ = width > 2 * kTileBytes ? kTileBytes : width;
  // An element that is copied by itself costs as much as 16 bytes of a vector copy.
  cost_ = blocks * block_elements * std::max<int64_t>(width, scalar_ ? 16 : 1);
  threads_ = context_.threads_for(cost_);
  tiles_ = blocks;
  if (block_elements * width <= kKiB && !context_.stream) return;

  if (tiling == Tiling::kBlocks) {
    // Runs of several lines on both sides. Without vectors, a tile has to stay in the nearest
    // cache.
    tile_rows_ = fit(rows.extent, width,
                     std::max<int64_t>(scalar_ ? 256 : cpu::kMostTransposedRows,
                                       (width >= 256 ? 3 : 16) * width),
                     16);
    tile_cols_ = fit(cols.extent, tile_rows_ * width,
                     std::max(context_.tile_bytes, scalar_ ? 0 : 512 * tile_rows_));
  } else if (tiling == Tiling::kColumns) {
    const bool mirrored = rows.role == Axis::Role::kMirrored;
    tile_cols_ =
        fit(cols.extent, width,
            mirrored ? std::max<int64_t>(256, 8 * kTileBytes / rows.extent) : 16 * kKiB, 16);
    tile_rows_ = fit(rows.extent, tile_cols_ * width, (mirrored ? 8 : 2) * kTileBytes, 1);
  } else {
    buffered_ = context_.stream && !job_.stream && cols.dst_stride == width &&
                (rows.dst_stride == cols.extent * width || cols.extent * width >= kKiB);
    // Reading and streaming take turns, and overlap only while the turns are short.
    const int64_t bytes = !buffered_         ? context_.tile_bytes
                          : move_.looks_up() ? kStreamBufferBytes
                                             : kKiB;
    tile_cols_ = fit(cols.extent, width, bytes);
    const bool one_row =
        tile_cols_ < cols.extent || (buffered_ && rows.dst_stride != tile_cols_ * width);
    tile_rows_ = one_row ? 1
                         : fit(rows.extent, tile_cols_ * width, bytes,
                               pattern_ ? pattern_->group_rows : kCacheLine);
  }
  tiles_ *= ceil_div(rows.extent, tile_rows_) * ceil_div(cols.extent, tile_cols_) *
            ceil_div(width, tile_width_);
}

bool Plan::run_tiles(int64_t first, int64_t end) const {
  const Axis& rows = job_.rows;
  const Axis& cols = job_.cols;
  const auto& outer = move_.axes;
  int64_t rest = first;
  int64_t byte = take_digit(rest, ceil_div(job_.width, tile_width_)) * tile_width_;
  int64_t col = take_digit(rest, ceil_div(cols.extent, tile_cols_)) * tile_cols_;
  int64_t row = take_digit(rest, ceil_div(rows.extent, tile_rows_)) * tile_rows_;
  Ints position(outer.size(), 0);
  for (size_t axis = outer.size(); axis-- > 0;)
    position[axis] = take_digit(rest, outer[axis].extent);

  // A move has indices or lengths here, never both, so their strides can be added.
  const Byte* const values = move_.mirrors() ? move_.lengths : move_.indices;
  const auto value_stride = [](const Axis& axis) { return axis.index_stride + axis.length_stride; };
  // Blocks of one tile may be tiny, so the innermost loop around them is kept lean.
  const bool whole_blocks = tiles_ == move_.size() && !outer.empty() && !buffered_ &&
                            outer.back().role == Axis::Role::kAffine;

  StreamBuffer buffer(context_.set);
  bool valid = true;
  for (int64_t index = first; index < end; ++index) {
    cpu::Tile tile{move_.dst + row * rows.dst_stride + col * cols.dst_stride + byte,
                   move_.src + row * rows.src_stride + col * cols.src_stride + byte,
                   values + row * value_stride(rows) + col * value_stride(cols),
                   row,
                   std::min(tile_rows_, rows.extent - row),
                   col,
                   std::min(tile_cols_, cols.extent - col),
                   std::min(tile_width_, job_.width - byte)};
    const auto advance = [&](const Axis& axis, int64_t steps) {
      tile.dst += steps * axis.dst_stride;
      tile.src += steps * axis.src_stride;
      tile.values += steps * value_stride(axis);
    };
    for (size_t axis = 0; axis < outer.size(); ++axis) {
      advance(outer[axis], position[axis]);
      if (outer[axis].role == Axis::Role::kDestinations)
        tile.dst += move_.destinations[position[axis]];
    }
    if (buffered_) {
      Byte* const target = cpu::dst_row(job_, tile, 0);
      tile.dst += distance(target, buffer.place_for(target));
    }
    valid &= kernel_.run(job_, tile);
    if (buffered_) buffer.written(tile.rows * tile.cols * tile.width);
    if (whole_blocks) {
      const Axis next = outer.back();
      const int64_t more = std::min(end - index, next.extent - position.back()) - 1;
      for (int64_t i = 0; i < more; ++i) {
        advance(next, 1);
        valid &= kernel_.run(job_, tile);
      }
      index += more;
      position.back() += more;
    }

    bool carry = wraps(byte, tile_width_, job_.width) && wraps(col, tile_cols_, cols.extent) &&
                 wraps(row, tile_rows_, rows.extent);
    for (size_t axis = outer.size(); carry && axis-- > 0;) {
      carry = wraps(position[axis], 1, outer[axis].extent);
    }
  }
  if (context_.stream) {
    buffer.finish();
    cpu::finish_streaming();
  }
  return valid;
}

bool Plan::run_share(int64_t share, int64_t shares) const {
  const int64_t first = tiles_ * share / shares;
  const int64_t end = tiles_ * (share + 1) / shares;
  return (first == end || run_tiles(first, end)) && values_valid_;
}

bool Plan::run() const {
  if (threads_ == 1) return run_tiles(0, tiles_) && values_valid_;
  // Enough tasks to even out the threads, and few enough that each is a long sequential run.
  const int64_t tasks = std::min<int64_t>(tiles_, int64_t{16} * threads_);
  std::atomic<bool> valid = true;
  parallel_for(tasks, threads_, [&](int64_t task) {
    if (!run_share(task, tasks)) valid = false;
  });
  return valid;
}

}  // namespace restride
