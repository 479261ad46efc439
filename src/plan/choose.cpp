// Choosing a plan's kernel by the class of its layout. Kernels that follow indices or lengths
// themselves are chosen in choose_steered.cpp.

#include <algorithm>
#include <cstdlib>

#include "plan/normalise.hpp"
#include "plan/pattern.hpp"
#include "plan/plan.hpp"

namespace restride {
namespace {

using Role = Axis::Role;

/// Below this many columns, starting a row costs more than copying it.
constexpr int64_t kFewColumns = 12;

/// Below this many elements, shuffles cost more to work out than they save.
constexpr int64_t kFewestForShuffles = 2048;

/// The bytes inside the innermost axis that is steered.
int64_t plain_bytes(const Move& move) {
  int64_t bytes = move.width;
  for (size_t i = move.axes.size(); i-- > 0 && !is_steered(move.axes[i]);)
    bytes *= move.axes[i].extent;
  return bytes;
}

}  // namespace

Plan::Plan(Move& move, const Context& context) : move_(move), context_(context) {
  describe_source();
  job_.stream = context.stream && move.width >= cpu::kStreamableWidth;
  if (move.looks_up() && std::ranges::none_of(move.axes, reads_values)) resolve_single_index();
  if (move.axes.empty() || (move.axes.size() == 1 && move.axes[0].role == Role::kDestinations))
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
    if (axis.role == Role::kMirrored) job_.mirrored = axis;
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
    cols_.used = cols_.pitch *= col_axis_.extent;
    cols_.axes.push_back(col_axis_ = axes[axis]);
    job_.has_sources |= col_axis_.role == Role::kSources;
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

void Plan::choose() {
  const Axis& innermost = move_.axes[innermost_axis(move_)];
  const int64_t width = job_.width;
  const int64_t row_bytes = innermost.extent * width;
  if (const auto crossing = is_small() ? std::nullopt : Crossing::find(move_)) {
    if (try_crossing(*crossing)) return;
  }
  const bool in_runs = !is_steered(innermost) && is_dense(innermost, width) &&
                       row_bytes > (is_lane(width) ? kCacheLine / 2 : 4 * kCacheLine);
  if (!in_runs && try_pattern(8)) return;

  const bool loops_can_steer = !is_steered(innermost) && plain_bytes(move_) >= 4 * kCacheLine;
  if (move_.looks_up() && (!loops_can_steer || plain_bytes(move_) == row_bytes))
    return choose_for_lookup();
  if (move_.mirrors() && !loops_can_steer) return choose_for_mirror();

  Columns cols(move_);
  if (innermost.role == Role::kSources) return choose_offsets(cols);
  // Where neither of the two innermost axes makes a long loop, they make one together.
  const auto outside = plain_axis_outside(cols.axes[0]);
  const bool short_loops =
      !is_small() && innermost.extent < kFewColumns && row_bytes < 4 * kCacheLine &&
      (!outside || *outside + 1 != cols.axes[0] || move_.axes[*outside].extent < 32);
  if (short_loops && cols.next(move_) && !depends_on_values(move_.axes[*cols.next(move_)]) &&
      move_.axes.back().role != Role::kDestinations) {
    return choose_offsets(cols);
  }
  const size_t inner = cols.axes[0] + 1;  // Only destinations can lie there.
  choose_rows(inner < move_.axes.size() ? inner : outside);
}

void Plan::choose_rows(std::optional<size_t> rows) {
  const int64_t width = job_.width;
  take_innermost_and(rows);
  // Rows are short and many: give the kernel the long axis for its inner loop.
  if (col_axis_.extent < kFewColumns && row_axis_.extent > 4 * col_axis_.extent && width < 16 &&
      (!is_dense(col_axis_, width) || col_axis_.extent <= 4) && row_axis_.role == Role::kAffine) {
    std::swap(row_axis_, col_axis_);
    std::swap(job_.rows, job_.cols);
  }
  scalar_ = !is_dense(col_axis_, width);
  steer_outside_kernel();
  kernel_ = cpu::copy_kernel(context_.set, job_);
  const auto is_nearer = [&](int64_t Axis::*stride) {
    return row_axis_.*stride != 0 && std::abs(row_axis_.*stride) < std::abs(col_axis_.*stride);
  };
  const bool across = is_nearer(&Axis::dst_stride) || is_nearer(&Axis::src_stride);
  cut_tiles(across ? Tiling::kBlocks : Tiling::kRows);
}

/// Adds axes to `cols` until they make a long loop, and takes the next plain axis for the rows.
void Plan::choose_offsets(const Columns& given) {
  Columns cols = given;
  const auto can_join = [&](size_t axis) {
    return !reads_values(move_.axes[axis]) || std::ranges::none_of(cols.axes, [&](size_t each) {
      return reads_values(move_.axes[each]);
    });
  };
  for (auto next = cols.next(move_); next && cols.count < 64 && can_join(*next);
       next = cols.next(move_)) {
    // A long plain axis does better as the rows, which share the table.
    const Axis& axis = move_.axes[*next];
    if (!is_steered(axis) && axis.extent >= 32) break;
    cols.add(move_, *next);
  }
  auto rows = plain_axis_outside(cols.axes.back());
  if (rows && (move_.axes[*rows].role == Role::kDestinations ||
               (job_.width >= kCacheLine && *rows + 1 != cols.axes.back()))) {
    rows.reset();
  }
  take_axes(rows ? AxisList{*rows} : AxisList{}, cols.axes);
  scalar_ = true;
  steer_outside_kernel();
  kernel_ = cpu::offsets_kernel(context_.set, job_);
  cut_tiles(job_.width < kCacheLine && job_.cols.extent > cpu::kLongestTable ? Tiling::kBands
                                                                             : Tiling::kRows);
}

bool Plan::try_crossing(const Crossing& crossing) {
  const int64_t width = job_.width;
  const int64_t row_bytes = crossing.row_count * width;
  const int64_t col_bytes = crossing.cols.count * width;
  const bool fills_vectors = crossing.in_vectors && row_bytes >= 16 && col_bytes >= 16;
  if (try_deinterleave(crossing)) return true;
  if (row_bytes >= 4 * kCacheLine && try_interleave(crossing)) return true;
  // The smaller a block that vectors can transpose, the more loads a shuffle may take instead.
  if (col_bytes < kCacheLine || !crossing.in_vectors || row_bytes * crossing.cols.count <= 512) {
    if (try_pattern(!crossing.in_vectors || row_bytes < 16       ? 8
                    : col_bytes >= 32 && row_bytes >= kCacheLine ? 2
                                                                 : 4))
      return true;
  }
  if (try_interleave(crossing)) return true;
  const bool has_rows_inside = move_.axes.back().role == Role::kDestinations;
  if (crossing.cols.count < (crossing.in_vectors ? 5 : 8) && !fills_vectors && !has_rows_inside &&
      crossing.rows.size() == 1 && crossing.rows[0] + 1 == crossing.cols.axes.back() &&
      crossing.row_count >= 32) {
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

/// Folds the small innermost axes into shuffles, which each row repeats.
bool Plan::try_pattern(int64_t most_terms) {
  constexpr int64_t kWidestElement = 32;
  auto& axes = move_.axes;
  const int64_t width = job_.width;
  if (width > kWidestElement || move_.size() < kFewestForShuffles) return false;
  Bundle cols;
  int64_t count = 1;
  size_t rows = axes.size() - 1;
  const auto continues_row = [&](const Axis& axis) {
    return axis.role != Role::kDestinations && axis.dst_stride == count * width;
  };
  for (; rows > 0 && continues_row(axes[rows]) &&
         count * axes[rows].extent * width <= cpu::kLongestPatternGroup;
       --rows) {
    cols.used = cols.pitch = count;
    cols.axes.push_back(axes[rows]);
    count *= axes[rows].extent;
  }
  // The rows are plain, and the values are either all inside them or all outside.
  for (; is_steered(axes[rows]) && !cols.axes.empty(); cols.axes.pop_back()) {
    count /= axes[++rows].extent;
    if (cols.axes.size() > 1) cols.used = cols.pitch /= cols.axes[cols.axes.size() - 2].extent;
  }
  const bool inside = std::ranges::any_of(cols.axes, depends_on_values);
  if (is_steered(axes[rows]) || !continues_row(axes[rows]) || move_.size() < 16 * count ||
      (count == 1 && std::abs(axes[rows].src_stride) > kCacheLine) ||
      std::ranges::count_if(cols.axes, reads_values) > 1 ||
      (inside && std::any_of(axes.begin(), &axes[rows], depends_on_values)) ||
      (rows > 0 && axes[rows].extent * count * width < 2 * kCacheLine)) {
    return false;
  }

  auto pattern = std::make_unique<cpu::Pattern>();
  pattern->offsets.resize(count);
  if (!cols.axes.empty()) {
    const Byte* values = !inside ? nullptr : move_.mirrors() ? move_.lengths : move_.indices;
    values_valid_ &= list_columns(move_, cols, {0, cols.axes.back().extent, values}, job_,
                                  context_.set, pattern->offsets.data());
  }
  compile_shuffles(*pattern, width, {&axes[rows].src_stride, 1}, most_terms, context_.set);
  if (pattern->steps == 0) return false;
  if (std::ranges::count(cols.axes, Role::kSources, &Axis::role) != 0)
    bound_reads_by_first_source(*pattern, cols.axes, axes[rows].src_stride, width, context_.set);

  pattern_ = std::move(pattern);
  job_.pattern = pattern_.get();
  col_axis_ = job_.cols = {count, width};
  row_axis_ = job_.rows = axes[rows];
  axes.resize(rows);
  if (!inside) steer_outside_kernel();
  kernel_ = cpu::pattern_kernel(context_.set, job_);
  cut_tiles(Tiling::kRows);
  return true;
}

}  // namespace restride
