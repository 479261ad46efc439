// Making a plan: what it notes of its move, and how a kernel takes axes out of that.

#include "plan/plan.hpp"

#include <algorithm>

namespace restride {

Plan::Plan(Move& move, const Context& context) : move_(move), context_(context) {
  describe_source();
  job_.stream = context.stream && move.width >= cpu::kStreamableWidth;
  if (move.looks_up() && std::ranges::none_of(move.axes, reads_values)) resolve_single_index();
  if (move.axes.empty() ||
      (move.axes.size() == 1 && move.axes[0].role == Axis::Role::kDestinations))
    move.axes.push_back({});
  choose();
}

Plan::Plan(Move& move, int64_t lowest, int64_t highest, const Context& context)
    : move_(move), context_(context) {
  describe_source();
  job_.lowest_value = lowest;
  job_.highest_value = highest;
  if (move.axes.empty()) move.axes.push_back({});
  take_two_innermost();
  kernel_ = cpu::check_kernel(context.set, job_);
  cut_tiles(Tiling::kRows);
}

Plan::Plan(Move& move, std::unique_ptr<cpu::Pattern> woven, const Context& context)
    : move_(move), context_(context), pattern_(std::move(woven)) {
  describe_source();
  job_.pattern = pattern_.get();
  take_two_innermost();
  kernel_ = cpu::pattern_kernel(context.set, job_);
  cut_tiles(Tiling::kRows);
}

void Plan::describe_source() {
  job_.width = move_.width;
  job_.prefetch = context_.prefetch;
  job_.value_type = move_.mirrors() ? move_.length_type : move_.index_type;
  if (move_.looks_up()) {
    job_.lookup = move_.lookups[0];
    job_.more_lookups = std::span(move_.lookups).subspan(1);
  }
  src_begin_ = move_.src;
  src_end_ = move_.src + move_.width;
  const auto include = [&](int64_t extent, int64_t stride) {
    (stride < 0 ? src_begin_ : src_end_) += (extent - 1) * stride;
  };
  for (const Axis& axis : move_.axes) {
    include(axis.extent, axis.src_stride);
    if (axis.role == Axis::Role::kMirrored) job_.mirrored = axis;
  }
  for (const Lookup& lookup : move_.lookups) include(lookup.extent, lookup.stride);
}

void Plan::resolve_single_index() {
  int64_t offset = 0;
  values_valid_ = cpu::resolve_indices(context_.set, job_, move_.indices, 0, 1, &offset);
  move_.src += offset;
  move_.lookups.clear();
}

std::optional<size_t> Plan::plain_axis_outside(size_t axis) const {
  while (axis-- > 0) {
    if (!is_steered(move_.axes[axis])) return axis;
  }
  return std::nullopt;
}

/// For kernels that take one axis each way.
void Plan::take_innermost_and(std::optional<size_t> rows) {
  auto& axes = move_.axes;
  const size_t cols = innermost_axis(move_);
  col_axis_ = job_.cols = axes[cols];
  if (rows) row_axis_ = job_.rows = axes[*rows];
  axes.erase(std::max(cols, rows.value_or(0)));
  if (rows) axes.erase(std::min(cols, *rows));
}

void Plan::take_two_innermost() {
  const size_t count = move_.axes.size();
  take_innermost_and(count > 1 ? std::optional(count - 2) : std::nullopt);
}

/// For kernels that take a table of columns. The job's axes are the bundles, flattened.
void Plan::take_axes(const AxisList& rows, const AxisList& cols) {
  auto& axes = move_.axes;
  for (const size_t axis : cols) {
    cols_.add(col_axis_ = axes[axis]);
    job_.has_sources |= col_axis_.role == Axis::Role::kSources;
  }
  job_.cols = cols_.axes[0];
  job_.cols.extent = cols_.positions(col_axis_.extent);
  if (!rows.empty()) row_axis_ = job_.rows = axes[rows.back()];
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (std::ranges::count(rows, axis) + std::ranges::count(cols, axis) != 0) axes.erase(axis);
  }
}

void Plan::steer_outside_kernel() {
  if (move_.is_affine()) return;
  steering_ = std::ranges::any_of(cols_.axes, depends_on_values) ? Steering::kColumnTable
                                                                 : Steering::kOuterLoops;
}

}  // namespace restride
