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
  tile_rows_ = rows.extent;
  tile_cols_ = cols.extent;
  tile_width_ = width > 2 * kTaskBytes ? kTaskBytes : width;
  // An element that is copied by itself costs as much as 16 bytes of a vector copy.
  threads_ =
      context_.threads_for(blocks * block_elements * std::max<int64_t>(width, scalar_ ? 16 : 1));
  tiles_ = blocks;
  if (block_elements * width <= 4 * kKiB && !context_.stream) return;

  if (tiling == Tiling::kBlocks) {
    // Runs of several lines on both sides. Without vectors, a tile has to stay in the nearest
    // cache.
    tile_rows_ = fit(rows.extent, width,
                     std::max<int64_t>(scalar_ ? 256 : cpu::kMostTransposedRows,
                                       (width >= 256 ? 3 : 16) * width),
                     16);
    tile_cols_ =
        fit(cols.extent, tile_rows_ * width, std::max(kTaskBytes, scalar_ ? 0 : 512 * tile_rows_));
  } else if (tiling == Tiling::kColumns) {
    const bool mirrored = rows.role == Axis::Role::kMirrored;
    tile_cols_ =
        fit(cols.extent, width,
            mirrored ? std::max<int64_t>(256, 8 * kTaskBytes / rows.extent) : 16 * kKiB, 16);
    tile_rows_ = fit(rows.extent, tile_cols_ * width, (mirrored ? 8 : 2) * kTaskBytes, 1);
  } else {
    buffered_ = context_.stream && !job_.stream && cols.dst_stride == width &&
                (rows.dst_stride == cols.extent * width || cols.extent * width >= kKiB);
    // Reading and streaming take turns, and overlap only while the turns are short.
    const int64_t bytes = !buffered_                        ? kTaskBytes
                          : move_.map == Move::Map::kLookup ? kStreamBufferBytes
                                                            : kKiB;
    tile_cols_ = fit(cols.extent, width, bytes);
    const bool one_row =
        tile_cols_ < cols.extent || (buffered_ && rows.dst_stride != tile_cols_ * width);
    tile_rows_ =
        one_row ? 1
                : fit(rows.extent, tile_cols_ * width, bytes, pattern_ ? pattern_->group_rows : 1);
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

  StreamBuffer buffer(context_.set);
  bool valid = true;
  for (int64_t index = first; index < end; ++index) {
    int64_t dst = row * rows.dst_stride + col * cols.dst_stride + byte;
    int64_t src = row * rows.src_stride + col * cols.src_stride + byte;
    int64_t values = row * rows.value_stride + col * cols.value_stride;
    for (size_t axis = 0; axis < outer.size(); ++axis) {
      const int64_t at = position[axis];
      dst += outer[axis].role == Axis::Role::kDestinations ? move_.destinations[at]
                                                           : at * outer[axis].dst_stride;
      src += at * outer[axis].src_stride;
      values += at * outer[axis].value_stride;
    }
    cpu::Tile tile{move_.dst + dst,
                   move_.src + src,
                   move_.values + values,
                   row,
                   std::min(tile_rows_, rows.extent - row),
                   col,
                   std::min(tile_cols_, cols.extent - col),
                   std::min(tile_width_, job_.width - byte)};
    if (buffered_) {
      Byte* const target = cpu::dst_row(job_, tile, 0);
      tile.dst += distance(target, buffer.place_for(target));
    }
    valid &= kernel_.run(job_, tile);
    if (buffered_) buffer.written(tile.rows * tile.cols * tile.width);

    if (wraps(byte, tile_width_, job_.width) && wraps(col, tile_cols_, cols.extent) &&
        wraps(row, tile_rows_, rows.extent)) {
      for (size_t axis = outer.size();
           axis-- > 0 && wraps(position[axis], 1, outer[axis].extent);) {
      }
    }
  }
  if (context_.stream) {
    buffer.finish();
    cpu::finish_streaming();
  }
  return valid;
}

bool Plan::run() const {
  if (threads_ == 1) return run_tiles(0, tiles_) && values_valid_;
  // Enough tasks to even out the threads, and few enough that each is a long sequential run.
  const int64_t tasks = std::min<int64_t>(tiles_, int64_t{16} * threads_);
  std::atomic<bool> valid = values_valid_;
  parallel_for(tasks, threads_, [&](int64_t task) {
    if (!run_tiles(tiles_ * task / tasks, tiles_ * (task + 1) / tasks)) valid = false;
  });
  return valid;
}

}  // namespace restride
