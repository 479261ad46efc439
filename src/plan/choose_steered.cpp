// Choosing a kernel where indices or lengths change too often for the loops around it to follow.

#include <algorithm>
#include <cstdlib>

#include "plan/pattern.hpp"
#include "plan/plan.hpp"

namespace restride {
namespace {

/// A band's part of the source stays in a core's own cache.
constexpr int64_t kBandBytes = 256 * kKiB;

}  // namespace

/// Where the innermost axes hold all that steers, one table serves every row.
bool Plan::try_shared_offsets() {
  constexpr int64_t kFewestRows = 3;
  const auto& axes = move_.axes;
  const Lookup& lookup = job_.lookup;
  if (job_.width >= kKiB || lookup.extent * std::abs(lookup.stride) > 3 * kMiB) return false;
  Columns cols(move_);
  const auto count = [&](bool (*test)(const Axis&)) {
    return std::ranges::count_if(cols.axes, [&](size_t axis) { return test(axes[axis]); });
  };
  for (auto next = cols.next(move_); count(depends_on_values) < (move_.mirrors() ? 2 : 1);
       next = cols.next(move_)) {
    if (!next) return false;
    cols.add(move_, *next);
  }
  const auto rows = plain_axis_outside(cols.axes.back());
  if (count(reads_values) > 1 || !rows || axes[*rows].extent < kFewestRows) return false;
  // Rows that lie far apart on both sides would each take a few bytes of many lines.
  if (*rows + 1 != cols.axes.back() && cols.count * job_.width < 4 * kCacheLine) return false;
  if (job_.width >= kCacheLine && cols.count > 64) return false;
  choose_offsets(cols);
  return true;
}

/// Few different lengths, which change within rows that are contiguous on both sides.
bool Plan::try_blends() {
  auto& axes = move_.axes;
  const size_t along = mirrored_axis(move_);
  const Axis* reader = std::ranges::find_if(axes, reads_values);
  int64_t row_bytes = job_.width;
  for (size_t i = axes.size(); --i > along; row_bytes *= axes[i].extent) {
    if (axes[i].dst_stride != row_bytes || axes[i].src_stride != row_bytes) return false;
  }
  if (reader <= &axes[along] || std::ranges::count_if(axes, reads_values) != 1 ||
      reader->dst_stride >= kCacheLine / 2 || row_bytes < kCacheLine) {
    return false;
  }
  // The table holds any tile of a row. Listing it has to cost little beside the move.
  const int64_t period = reader->extent * reader->dst_stride;
  const int64_t table_bytes = std::min(row_bytes, period + kTileBytes);
  if (reader->extent > 4 * kKiB || period > 16 * kKiB ||
      move_.size() * job_.width < 8 * table_bytes)
    return false;
  auto pattern = std::make_unique<cpu::Pattern>();
  Vector<int64_t> lengths(reader->extent);
  const bool valid =
      cpu::read_lengths(context_.set, job_.value_type, move_.lengths, reader->length_stride,
                        reader->extent, axes[along].extent, lengths.data());
  if (!number_lengths(*pattern, lengths, reader->dst_stride, table_bytes)) return false;
  values_valid_ = valid;
  pattern_ = std::move(pattern);
  job_.pattern = pattern_.get();
  job_.width = 1;
  axes.resize(along + 1);
  axes.push_back({row_bytes, 1, 1});
  take_two_innermost();
  kernel_ = cpu::mirror_blends_kernel(context_.set, job_);
  cut_tiles(Tiling::kRows);
  return true;
}

/// Where a few rows have each length and the next few follow on, the kernel takes all as its rows.
void Plan::share_lengths_among_rows() {
  const Axis few = row_axis_;
  if (move_.axes.empty() || few.extent >= 32 || few.length_stride != 0 ||
      col_axis_.extent * job_.width > 4 * kCacheLine) {
    return;
  }
  const Axis entries = move_.axes.back();
  if (entries.dst_stride != few.extent * few.dst_stride ||
      entries.src_stride != few.extent * few.src_stride) {
    return;
  }
  move_.axes.pop_back();
  row_axis_ = entries;
  job_.rows_per_length = rows_.used = rows_.pitch = few.extent;
  job_.rows.extent *= entries.extent;
  job_.rows.length_stride = entries.length_stride;
}

void Plan::choose_for_mirror() {
  constexpr int64_t kFewestShuffledRows = 256;
  const int64_t width = job_.width;
  const Axis& innermost = move_.axes.back();
  if (innermost.role == Axis::Role::kMirrored) {
    const bool many_rows = move_.size() >= kFewestShuffledRows * innermost.extent;
    take_two_innermost();
    share_lengths_among_rows();
    if (many_rows && col_axis_.dst_stride == width &&
        job_.rows.dst_stride == col_axis_.extent * width && job_.rows.extent >= 32) {
      pattern_ = mirror_shuffles(col_axis_, width, context_.set);
      job_.pattern = pattern_.get();
    }
    scalar_ = !pattern_ && !is_dense(col_axis_, width);
    kernel_ = cpu::mirror_rows_kernel(context_.set, job_);
    return cut_tiles(Tiling::kRows);
  }
  if (!is_small() || width >= kKiB) {
    if (try_blends() || try_shared_offsets()) return;
    if (width >= kCacheLine || innermost.extent < 8) return choose_offsets(Columns(move_));
  }
  band_bytes_ = std::max(4 * kCacheLine, kBandBytes / job_.mirrored.extent);
  take_innermost_and(mirrored_axis(move_));
  scalar_ = true;
  kernel_ = cpu::mirror_columns_kernel(context_.set, job_);
  cut_tiles(reads_values(col_axis_) ? Tiling::kBands : Tiling::kRows);
}

void Plan::choose_for_lookup() {
  const auto& axes = move_.axes;
  const Axis& innermost = axes.back();
  if (!reads_values(innermost)) {
    const bool in_runs = is_dense(innermost, job_.width) && innermost.extent > 4;
    if (!reads_values(axes[axes.size() - 2]) || (!in_runs && innermost.extent < 32)) {
      if (!try_shared_offsets()) choose_offsets(Columns(move_));
      return;
    }
    take_two_innermost();
    scalar_ = !in_runs;
    kernel_ = cpu::gather_rows_kernel(context_.set, job_);
    return cut_tiles(Tiling::kRows);
  }
  const bool byte_table =
      is_byte_table(move_) && innermost.extent >= 64 && innermost.dst_stride == 1 &&
      innermost.src_stride == 0 && (axes.size() == 1 || axes[axes.size() - 2].src_stride == 0) &&
      !job_.value_type.byte_swapped && innermost.index_stride == job_.value_type.width;
  if (byte_table) {
    take_two_innermost();
    kernel_ = cpu::byte_table_kernel(context_.set, job_);
    return cut_tiles(Tiling::kRows);
  }
  if (is_small() || !try_shared_offsets()) choose_gather();
}

/// An index for each element. Short axes become one loop, if their indices follow one another.
void Plan::choose_gather() {
  const auto& axes = move_.axes;
  const int64_t index_stride = axes.back().index_stride;
  Columns cols(move_);
  for (auto next = cols.next(move_);
       next && cols.count < 128 && axes[*next].index_stride == cols.count * index_stride;
       next = cols.next(move_)) {
    cols.add(move_, *next);
  }
  const size_t last = cols.axes.back();
  if (cols.axes.size() == 1 && axes[last].src_stride == 0) {
    take_two_innermost();
  } else {
    take_axes(last > 0 ? AxisList{last - 1} : AxisList{}, cols.axes);
  }
  scalar_ = true;
  kernel_ = cpu::gather_kernel(context_.set, job_);
  // Where every row picks from the same columns, a band of them at a time stays in the cache.
  // Columns that lie apart are worth that only if the source is far away and each line is picked
  // often.
  const int64_t source_bytes = distance(src_begin_, src_end_);
  const bool pays =
      std::abs(col_axis_.src_stride) < kCacheLine
          ? source_bytes > kMiB
          : source_bytes > 16 * kMiB && 8 * row_axis_.extent >= job_.lookup.extent * job_.width;
  const bool same_columns = row_axis_.src_stride == 0 && col_axis_.src_stride != 0 &&
                            row_axis_.extent > 1 && job_.width < kCacheLine;
  band_bytes_ = std::max(kCacheLine, kBandBytes / job_.lookup.extent);
  cut_tiles(same_columns && pays ? Tiling::kBands : Tiling::kRows);
}

}  // namespace restride
