// Choosing a kernel where the source runs along other axes than the destination does.

#include <cstdlib>

#include "plan/normalise.hpp"
#include "plan/plan.hpp"

namespace restride {

bool Plan::try_crossing(const Crossing& crossing) {
  const int64_t width = job_.width;
  const int64_t row_bytes = crossing.row_count * width;
  const int64_t col_bytes = crossing.cols.count * width;
  const bool fills_vectors = crossing.in_vectors && row_bytes >= 16 && col_bytes >= 16;
  if (try_deinterleave(crossing)) return true;
  if (row_bytes >= 4 * kCacheLine && try_interleave(crossing)) return true;
  // The better vectors can transpose a block, the fewer loads a shuffle may take instead.
  const bool transposes_poorly = !crossing.in_vectors || row_bytes < 16;
  const bool transposes_well = col_bytes >= 32 && row_bytes >= kCacheLine;
  if ((!crossing.in_vectors || col_bytes < kCacheLine || row_bytes * crossing.cols.count <= 512) &&
      try_pattern(transposes_poorly ? cpu::kMostTerms
                  : transposes_well ? 2
                                    : 4)) {
    return true;
  }
  if (try_interleave(crossing)) return true;
  const bool has_destinations_inside = move_.axes.back().role == Axis::Role::kDestinations;
  if (crossing.cols.count < (crossing.in_vectors ? 5 : 8) && !fills_vectors &&
      !has_destinations_inside && crossing.rows.size() == 1 &&
      crossing.rows[0] + 1 == crossing.cols.axes.back() && crossing.row_count >= 32) {
    return false;  // The destination's order serves so few streams well.
  }
  const Axis& innermost = move_.axes[crossing.cols.axes[0]];
  // A table pays only for many rows of narrow elements.
  if (!crossing.in_vectors && crossing.rows.size() == 1 &&
      (crossing.row_count < 8 || width >= kCacheLine) && innermost.extent >= 32 &&
      !is_steered(innermost)) {
    choose_rows(crossing.rows[0]);
  } else {
    choose_transposing(crossing);
  }
  return true;
}

/// A few planes become the channels of pixels.
bool Plan::try_interleave(const Crossing& crossing) {
  const int64_t width = job_.width;
  const size_t rows = crossing.rows[0];
  const Axis& planes = move_.axes[rows];
  if (!crossing.in_vectors || crossing.cols.count > 4 || crossing.cols.axes.size() > 1 ||
      planes.src_stride != width || planes.dst_stride != crossing.cols.count * width) {
    return false;
  }
  take_axes({rows}, crossing.cols.axes);
  steer_outside_kernel();
  kernel_ = cpu::interleave_kernel(context_.set, job_);
  cut_tiles(Tiling::kRows);
  return true;
}

/// The channels of pixels become a few planes.
bool Plan::try_deinterleave(const Crossing& crossing) {
  const int64_t width = job_.width;
  Axis& channels = move_.axes[crossing.rows[0]];
  const Axis& pixels = move_.axes[crossing.cols.axes[0]];
  if (!crossing.in_vectors || channels.extent > 4 || std::abs(channels.src_stride) != width ||
      is_steered(pixels) || std::abs(pixels.src_stride) != channels.extent * width ||
      pixels.extent * width < kCacheLine) {
    return false;
  }
  if (channels.src_stride < 0) flip(move_, channels);
  take_innermost_and(crossing.rows[0]);
  steer_outside_kernel();
  job_.stream = context_.stream;
  kernel_ = cpu::deinterleave_kernel(context_.set, job_);
  cut_tiles(Tiling::kBlocks);
  return true;
}

void Plan::choose_transposing(const Crossing& crossing) {
  const int64_t step = crossing.row_step;
  for (const size_t axis : crossing.rows) {
    if (move_.axes[axis].src_stride < 0) flip(move_, move_.axes[axis]);
    if (!rows_.axes.empty()) rows_.used = rows_.positions(rows_.axes.back().extent);
    rows_.axes.push_back(move_.axes[axis]);
    rows_.pitch = rows_.axes.back().src_stride / step;
  }
  take_axes(crossing.rows, crossing.cols.axes);
  job_.rows.src_stride = step;
  job_.rows.extent = rows_.positions(row_axis_.extent);
  job_.has_gaps = job_.rows.extent != crossing.row_count;
  job_.has_adjacent_rows = rows_.pitch == 1 && job_.cols.dst_stride == job_.width &&
                           row_axis_.dst_stride == crossing.cols.count * job_.width;
  steer_outside_kernel();
  scalar_ = !crossing.in_vectors;
  if (!scalar_ && cols_.axes.size() == 1 && !is_steered(col_axis_)) cols_.axes.clear();
  job_.stream = context_.stream && !scalar_;
  kernel_ = (scalar_ ? cpu::offsets_kernel : cpu::transpose_kernel)(context_.set, job_);
  cut_tiles(Tiling::kBlocks);
}

}  // namespace restride
