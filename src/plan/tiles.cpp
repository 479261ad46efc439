// Cutting a plan into tiles.

#include <algorithm>

#include "plan/plan.hpp"
#include "plan/stream_buffer.hpp"

namespace restride {
namespace {

/// As many of `extent` items of `size` bytes as fit `bytes`: at least one, and where some are left
/// over, a multiple of `multiple` if that many fit.
int64_t fit(int64_t extent, int64_t size, int64_t bytes, int64_t multiple = kCacheLine) {
  if (extent * size <= bytes) return extent;
  const int64_t count = std::max<int64_t>(bytes / size, 1);
  return count < multiple ? count : count / multiple * multiple;
}

/// As many steps of `axis` as fit `bytes` and the bundle's table, at `size` bytes for each
/// position.
int64_t fit(const Axis& axis, const Bundle& bundle, int64_t size, int64_t bytes,
            int64_t multiple = kCacheLine) {
  if (!bundle.axes.empty()) bytes = std::min(bytes, cpu::kLongestTable * size);
  return fit(axis.extent, bundle.pitch * size, bytes, bundle.pitch == 1 ? multiple : 16);
}

}  // namespace

void Plan::cut_tiles(Tiling tiling) {
  const Axis& rows = row_axis_;
  const Axis& cols = col_axis_;
  const int64_t width = job_.width;
  const int64_t block_elements = job_.rows.extent * job_.cols.extent;
  const int64_t blocks = move_.size();
  if (!move_.axes.empty()) job_.outer_stride = move_.axes.back().src_stride;
  tile_rows_ = rows.extent;
  tile_cols_ = cols.extent;
  tile_width_ = width > 2 * kTileBytes ? kTileBytes : width;
  // An element that is copied by itself costs as much as 16 bytes of a vector copy.
  cost_ = blocks * block_elements * std::max<int64_t>(width, scalar_ ? 16 : 1);
  threads_ = context_.threads_for(cost_);
  tiles_ = blocks;
  const auto bytes_of_cols = [&] { return cols_.positions(tile_cols_) * width; };

  if (block_elements * width <= kKiB / 4 && !context_.stream) {
    // One tile takes the block.
  } else if (tiling == Tiling::kBlocks) {
    // Runs of several lines on both sides. Without vectors, a tile has to stay in the nearest
    // cache.
    tile_rows_ = fit(rows, rows_, width,
                     std::max<int64_t>(scalar_ ? 256 : kKiB, (width >= 256 ? 3 : 16) * width), 16);
    const int64_t height = rows_.positions(tile_rows_);
    tile_cols_ =
        fit(cols, cols_, height * width, std::max(context_.tile_bytes, scalar_ ? 0 : 512 * height));
  } else if (tiling == Tiling::kColumns) {
    tile_cols_ = fit(cols, cols_, width, band_bytes_, 16);
    tile_rows_ = fit(rows.extent, bytes_of_cols(),
                     band_bytes_ < 16 * kKiB ? 32 * kTileBytes : 2 * kTileBytes, 1);
  } else {
    const int64_t row_bytes = job_.cols.extent * width;
    buffered_ = context_.stream && !job_.stream && job_.cols.dst_stride == width &&
                (rows.dst_stride == row_bytes || row_bytes >= kKiB);
    // Reading and streaming take turns, and overlap only while the turns are short.
    const bool sets_up =
        !move_.is_affine() && (scalar_ || row_bytes < 2 * kCacheLine || move_.looks_up());
    const int64_t bytes = !buffered_ ? context_.tile_bytes
                          : sets_up  ? kStreamBufferBytes
                                     : tune("B", kKiB);
    tile_cols_ = fit(cols, cols_, width, bytes);
    buffered_ &= bytes_of_cols() <= kStreamBufferBytes;
    const bool one_row = tile_cols_ < cols.extent || (buffered_ && rows.dst_stride != row_bytes);
    const int64_t multiple = pattern_ && pattern_->steps != 0 ? pattern_->group_rows : kCacheLine;
    tile_rows_ = one_row ? 1 : fit(rows.extent, row_bytes, bytes, multiple);
  }
  if (tile_rows_ < rows.extent || tile_cols_ < cols.extent || tile_width_ < width) {
    tiles_ *= ceil_div(rows.extent, tile_rows_) * ceil_div(cols.extent, tile_cols_) *
              ceil_div(width, tile_width_);
  }
  job_.next_tile = tile_cols_ < cols.extent   ? tile_cols_ * cols.src_stride
                   : tile_rows_ < rows.extent ? tile_rows_ * rows.src_stride
                                              : job_.outer_stride;
  job_.col_reach = (tile_cols_ - 1) * std::max<int64_t>(cols.src_stride, 0);
  for (size_t i = 0; i + 1 < cols_.axes.size(); ++i)
    job_.col_reach += (cols_.axes[i].extent - 1) * std::max<int64_t>(cols_.axes[i].src_stride, 0);
  if (steering_ == Steering::kColumnTable) job_.col_reach = distance(src_begin_, src_end_);
}

}  // namespace restride
