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

void Plan::cut_rows() {
  const int64_t width = job_.width;
  const int64_t row_bytes = job_.cols.extent * width;
  const bool adjacent = job_.rows.dst_stride == row_bytes;
  buffered_ = context_.stream && !job_.stream && job_.cols.dst_stride == width &&
              (adjacent || row_bytes >= kKiB);
  // Reading and streaming take turns, and overlap only while the turns are short. But a tile that
  // reads values takes a while to start.
  const bool lists_values = steering_ == Steering::kColumnTable;
  const int64_t bytes = !buffered_ ? context_.tile_bytes * (lists_values ? 4 : 1)
                        : move_.looks_up() || lists_values ? 16 * kKiB
                                                           : 2 * kKiB;
  tile_cols_ = fit(col_axis_, cols_, width, bytes);
  buffered_ &= rows_.pitch * cols_.positions(tile_cols_) * width <= kStreamBufferBytes;
  const bool one_row = tile_cols_ < col_axis_.extent || (buffered_ && !adjacent);
  const int64_t multiple = pattern_ && pattern_->steps != 0 ? pattern_->group_rows : kCacheLine;
  tile_rows_ = one_row ? 1 : fit(row_axis_.extent, rows_.pitch * row_bytes, bytes, multiple);
}

/// Runs of several lines on both sides. Without vectors, a tile has to stay in the nearest cache.
void Plan::cut_blocks() {
  const int64_t width = job_.width;
  const int64_t row_bytes = job_.cols.extent * width;
  // Streaming stores take whole lines, which rows of another length fill only together.
  buffered_ = context_.stream && job_.has_adjacent_rows &&
              (scalar_ || row_bytes % kCacheLine != 0) &&
              job_.cols.extent <= kStreamBufferBytes / (2 * kCacheLine) &&
              4 * row_bytes <= kStreamBufferBytes;
  if (buffered_) {
    job_.stream = false;
    tile_rows_ =
        fit(row_axis_, rows_, width, std::min(kKiB, kStreamBufferBytes / job_.cols.extent), 16);
    return;
  }
  const int64_t run =
      std::max({scalar_ ? 256 : kKiB, std::clamp<int64_t>(4 * kKiB / width, 4, 16) * width,
                std::min(4 * kKiB, context_.tile_bytes / job_.cols.extent)});
  tile_rows_ = fit(row_axis_, rows_, width, run, 16);
  const int64_t height = rows_.positions(tile_rows_);
  tile_cols_ = fit(col_axis_, cols_, height * width,
                   std::max(context_.tile_bytes, scalar_ ? 0 : 512 * height));
}

void Plan::cut_bands() {
  tile_cols_ = fit(col_axis_, cols_, job_.width, band_bytes_, 16);
  // A kernel that steers needs the whole height of its band to stay in the cache.
  const int64_t bytes =
      (steering_ == Steering::kKernel && !move_.is_affine() ? 16 : 2) * kTileBytes;
  tile_rows_ = fit(row_axis_.extent, cols_.positions(tile_cols_) * job_.width, bytes, 1);
}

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

  if (block_elements * width > kKiB / 4 || context_.stream) {
    if (tiling == Tiling::kBlocks) cut_blocks();
    if (tiling == Tiling::kBands) cut_bands();
    if (tiling == Tiling::kRows) cut_rows();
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
  if (steering_ != Steering::kColumnTable) return;
  job_.col_reach += job_.mirrored.extent * std::abs(job_.mirrored.src_stride);
  for (const Lookup& lookup : move_.lookups)
    job_.col_reach += (lookup.extent - 1) * std::max<int64_t>(lookup.stride, 0);
}

}  // namespace restride
