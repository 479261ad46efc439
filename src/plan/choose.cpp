// Choosing a plan's kernel by the class of its layout.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "plan/normalise.hpp"
#include "plan/pattern.hpp"
#include "plan/plan.hpp"

namespace restride {
namespace {

using Role = Axis::Role;

/// Below this many columns, starting a row costs more than copying it.
constexpr int64_t kFewColumns = 12;

bool is_lane(int64_t width) { return width <= 8 && std::has_single_bit<uint64_t>(width); }

bool is_dense(const Axis& axis, int64_t width) {
  return axis.dst_stride == width && (std::abs(axis.src_stride) == width || axis.src_stride == 0);
}

bool reads_values(const Axis& axis) { return axis.index_stride != 0 || axis.length_stride != 0; }

}  // namespace

Plan::Plan(Move& move, const Context& context) : move_(move), context_(context) {
  describe_source();
  job_.stream = context.stream && move.width >= cpu::kStreamableWidth;
  if (move.looks_up() && std::ranges::none_of(move.axes, reads_values)) {
    resolve_single_index();
  }
  if (move.looks_up()) {
    choose_for_lookup();
  } else if (move.mirrors()) {
    choose_for_mirror();
  } else {
    choose_for_affine();
  }
}

Plan::Plan(Move& move, int64_t lowest, int64_t highest, const Context& context)
    : move_(move), context_(context) {
  describe_source();
  job_.lowest_value = lowest;
  job_.highest_value = highest;
  take_two_innermost();
  kernel_ = cpu::check_kernel(context.set, job_);
  cut_tiles(Tiling::kRows);
}

Plan::Plan(Move& move, std::span<const int64_t> sources, const Context& context)
    : move_(move), context_(context) {
  describe_source();
  job_.col_offsets = sources.data();
  choose_interleaving({std::ssize(sources), move.width});
}

void Plan::describe_source() {
  job_.width = move_.width;
  job_.prefetch = context_.prefetch;
  job_.value_type = move_.mirrors() ? move_.length_type : move_.index_type;
  if (move_.looks_up()) {
    job_.lookup = move_.lookups[0];
    job_.more_lookups = std::span(move_.lookups).subspan(1);
  }
  job_.src_begin = move_.src;
  job_.src_end = move_.src + move_.width;
  const auto include = [&](int64_t extent, int64_t stride) {
    (stride < 0 ? job_.src_begin : job_.src_end) += (extent - 1) * stride;
  };
  for (const Axis& axis : move_.axes) include(axis.extent, axis.src_stride);
  for (const Lookup& lookup : move_.lookups) include(lookup.extent, lookup.stride);
}

void Plan::resolve_single_index() {
  int64_t offset = 0;
  values_valid_ = cpu::resolve_indices(context_.set, job_, move_.indices, 1, &offset);
  move_.src += offset;
  move_.lookups.clear();
}

Axis Plan::take_axis(size_t position) {
  const Axis axis = move_.axes[position];
  move_.axes.erase(position);
  return axis;
}

void Plan::take_two_innermost() {
  job_.cols = take_innermost();
  job_.rows = take_innermost();
  // Rows are short and many: give the kernel the long axis for its inner loop.
  if (job_.cols.extent < kFewColumns && job_.rows.extent > 4 * job_.cols.extent &&
      job_.width < 16 && move_.is_affine() && !is_dense(job_.cols, job_.width) &&
      job_.rows.role == Role::kAffine) {
    std::swap(job_.rows, job_.cols);
  }
}

void Plan::choose_for_affine() {
  auto& axes = move_.axes;
  const int64_t width = job_.width;
  if (axes.empty() || (axes.size() == 1 && axes[0].role == Role::kDestinations)) axes.push_back({});

  // The columns are the destination's innermost axis. The source's may be another.
  const size_t cols = axes.size() - (axes.back().role == Role::kDestinations ? 2 : 1);
  size_t nearest = cols;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const int64_t stride = std::abs(axes[axis].src_stride);
    if (stride != 0 && stride < std::abs(axes[nearest].src_stride)) nearest = axis;
  }
  if (cols + 1 < axes.size() && (nearest == cols || width >= kCacheLine)) nearest = cols + 1;

  const int64_t row_bytes = axes[cols].extent * width;
  const bool vector_rows = nearest != cols
                               ? is_lane(width) && row_bytes >= kCacheLine
                               : is_dense(axes[cols], width) &&
                                     row_bytes > (is_lane(width) ? kCacheLine / 2 : 4 * kCacheLine);
  if (!vector_rows) {
    if (axes[nearest].extent * width >= 4 * kCacheLine && try_interleave(nearest)) return;
    if (try_pattern() || try_interleave(nearest)) return;
  }
  if (nearest != cols && width < 4 * kCacheLine && axes[cols].extent > 4) {
    return choose_transposing(nearest, cols);
  }
  if (cols + 1 < axes.size()) return choose_transposing(cols + 1, cols);
  take_two_innermost();
  if (job_.rows.role == Role::kDestinations) job_.row_offsets = move_.destinations.data();
  scalar_ = !is_dense(job_.cols, width);
  kernel_ = cpu::copy_kernel(context_.set, job_);
  cut_tiles(job_.rows.role == Role::kAffine && job_.rows.extent > 1 &&
                    job_.rows.dst_stride < job_.cols.dst_stride
                ? Tiling::kBlocks
                : Tiling::kRows);
}

/// A few planes become the channels of pixels.
bool Plan::try_interleave(size_t nearest) {
  auto& axes = move_.axes;
  const int64_t width = job_.width;
  const Axis& rows = axes[nearest];
  const Axis& cols = axes.back();
  if (!is_lane(width) || nearest + 2 != axes.size() || cols.extent > 4 ||
      cols.dst_stride != width || rows.src_stride != width ||
      rows.dst_stride != cols.extent * width) {
    return false;
  }
  choose_interleaving(take_innermost());
  return true;
}

void Plan::choose_interleaving(const Axis& cols) {
  job_.cols = cols;
  job_.rows = take_innermost();
  kernel_ = cpu::interleave_kernel(context_.set, job_);
  cut_tiles(Tiling::kRows);
}

void Plan::choose_transposing(size_t rows, size_t cols) {
  if (move_.axes[rows].src_stride < 0) flip(move_, move_.axes[rows]);
  job_.rows = move_.axes[rows];
  job_.cols = move_.axes[cols];
  move_.axes.erase(std::max(rows, cols));
  move_.axes.erase(std::min(rows, cols));
  if (job_.rows.role == Role::kDestinations) job_.row_offsets = move_.destinations.data();
  const int64_t width = job_.width;
  scalar_ = !is_lane(width) || job_.rows.src_stride != width || job_.cols.dst_stride != width ||
            job_.cols.extent * width < 16;
  if (scalar_) {
    kernel_ = cpu::copy_kernel(context_.set, job_);
  } else {
    job_.stream = context_.stream;
    const bool packed =
        job_.rows.extent <= 4 && std::abs(job_.cols.src_stride) == job_.rows.extent * width;
    kernel_ = (packed ? cpu::deinterleave_kernel : cpu::transpose_kernel)(context_.set, job_);
  }
  cut_tiles(Tiling::kBlocks);
}

void Plan::choose_for_mirror() {
  if (move_.axes.back().role == Role::kMirrored) {
    take_two_innermost();
    scalar_ = !is_dense(job_.cols, job_.width);
    kernel_ = cpu::mirror_rows_kernel(context_.set, job_);
    return cut_tiles(Tiling::kRows);
  }
  job_.cols = take_innermost();
  job_.rows =
      take_axis(std::ranges::find(move_.axes, Role::kMirrored, &Axis::role) - move_.axes.begin());
  scalar_ = true;
  kernel_ = cpu::mirror_columns_kernel(context_.set, job_);
  cut_tiles(job_.width < kCacheLine && reads_values(job_.cols) ? Tiling::kColumns : Tiling::kRows);
}

void Plan::choose_for_lookup() {
  if (try_pattern()) return;
  take_two_innermost();
  if (!reads_values(job_.cols) && reads_values(job_.rows)) {
    scalar_ = !is_dense(job_.cols, job_.width);
    kernel_ = cpu::gather_rows_kernel(context_.set, job_);
    return cut_tiles(Tiling::kRows);
  }
  const bool byte_table = is_byte_table(move_) && job_.cols.extent >= 64 &&
                          job_.cols.dst_stride == 1 && job_.cols.src_stride == 0 &&
                          job_.rows.src_stride == 0 && !job_.value_type.byte_swapped &&
                          job_.cols.index_stride == job_.value_type.width;
  scalar_ = !byte_table;
  kernel_ = (byte_table ? cpu::byte_table_kernel : cpu::gather_kernel)(context_.set, job_);
  const bool shared_indices = !reads_values(job_.rows) && job_.rows.extent > 1;
  cut_tiles(shared_indices && job_.width < kCacheLine ? Tiling::kColumns : Tiling::kRows);
}

/// Folds the small innermost axes into a list of source offsets, which each row repeats.
bool Plan::try_pattern() {
  constexpr int64_t kWidestElement = 32;
  // Working the pattern out takes a microsecond or two.
  constexpr int64_t kFewestElements = 2048;

  auto& axes = move_.axes;
  const int64_t width = job_.width;
  if (width > kWidestElement || move_.size() < kFewestElements) return false;
  int64_t count = 1;
  size_t rows = axes.size() - 1;
  const auto continues_row = [&](const Axis& axis) {
    return axis.role == Role::kAffine && axis.dst_stride == count * width;
  };
  for (; rows > 0 && continues_row(axes[rows]) &&
         count * axes[rows].extent * width <= cpu::kLongestPatternGroup;
       --rows) {
    count *= axes[rows].extent;
  }
  if (!continues_row(axes[rows]) || move_.size() < 16 * count ||
      std::any_of(axes.begin(), &axes[rows] + 1, reads_values)) {
    return false;
  }

  auto pattern = std::make_unique<cpu::Pattern>();
  pattern->offsets.resize(count);
  for (int64_t element = 0; element < count; ++element) {
    int64_t src = 0;
    int64_t value = 0;
    for (int64_t rest = element, axis = std::ssize(axes) - 1; rest > 0;
         rest /= axes[axis--].extent) {
      src += rest % axes[axis].extent * axes[axis].src_stride;
      value += rest % axes[axis].extent * axes[axis].index_stride;
    }
    if (move_.looks_up()) {
      values_valid_ &= cpu::resolve_indices(context_.set, job_, move_.indices + value, 1,
                                            &pattern->offsets[element]);
    }
    pattern->offsets[element] += src;
  }
  compile_shuffles(*pattern, width, axes[rows].src_stride, context_.set);
  scalar_ = pattern->steps == 0;
  if (scalar_ && (count == 1 || axes.back().extent >= kFewColumns ||
                  (move_.is_affine() && is_dense(axes.back(), width)))) {
    return false;
  }

  pattern_ = std::move(pattern);
  job_.pattern = pattern_.get();
  job_.cols = {count, width};
  job_.rows = axes[rows];
  axes.resize(rows);
  kernel_ = cpu::pattern_kernel(context_.set, job_);
  cut_tiles(Tiling::kRows);
  return true;
}

}  // namespace restride
