// Choosing a plan's kernel by the class of its layout. Transpositions are chosen in
// choose_crossing.cpp, and kernels that follow indices or lengths in choose_steered.cpp.

#include <algorithm>
#include <cstdlib>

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

/// The outermost plain axis whose steps are short rows that follow one another in the destination.
std::optional<size_t> find_pattern_rows(const Move& move) {
  std::optional<size_t> rows;
  int64_t row_bytes = move.width;
  for (size_t i = move.axes.size(); i-- > 0 && row_bytes <= cpu::kLongestPatternGroup;) {
    const Axis& axis = move.axes[i];
    if (axis.dst_stride != row_bytes) break;
    if (!is_steered(axis)) rows = i;
    row_bytes *= axis.extent;
  }
  return rows;
}

}  // namespace

void Plan::choose() {
  const Axis& innermost = move_.axes[innermost_axis(move_)];
  const int64_t width = job_.width;
  const int64_t row_bytes = innermost.extent * width;
  if (const auto crossing = is_small() ? std::nullopt : Crossing::find(move_)) {
    if (try_crossing(*crossing)) return;
  }
  const bool in_runs = !is_steered(innermost) && is_dense(innermost, width) &&
                       row_bytes > (is_lane(width) ? kCacheLine / 2 : 4 * kCacheLine);
  if (!in_runs && try_pattern(cpu::kMostTerms)) return;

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

/// Folds the small innermost axes into shuffles, which each row repeats.
bool Plan::try_pattern(int64_t most_terms) {
  constexpr int64_t kWidestElement = 32;
  auto& axes = move_.axes;
  const int64_t width = job_.width;
  if (width > kWidestElement || move_.size() < kFewestForShuffles) return false;
  const std::optional<size_t> found = find_pattern_rows(move_);
  if (!found) return false;
  const size_t rows = *found;
  const int64_t count = axes[rows].dst_stride / width;
  Bundle cols;
  for (size_t axis = axes.size() - 1; axis > rows; --axis) cols.add(axes[axis]);
  // The values are either all inside a row or all outside the rows.
  const bool inside = std::ranges::any_of(cols.axes, depends_on_values);
  if (move_.size() < 16 * count || (count == 1 && std::abs(axes[rows].src_stride) > kCacheLine) ||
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
