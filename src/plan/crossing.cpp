#include "plan/crossing.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "core/arithmetic.hpp"
#include "plan/bundle.hpp"

namespace restride {
namespace {

/// Runs of this length lose little to their ends.
constexpr int64_t kLongRun = 4 * kCacheLine;

/// How far apart the source has neighbours along `axis`.
int64_t spacing(const Move& move, const Axis& axis) {
  if (axis.role == Axis::Role::kSources) return std::abs(move.sources[1] - move.sources[0]);
  return std::abs(axis.src_stride) +
         (axis.index_stride != 0 ? std::abs(move.lookups.back().stride) : 0);
}

/// Vectors transpose the gaps too. Up to this many bytes read for so many elements kept, they still
/// beat single elements.
int64_t most_read(int64_t width, int64_t elements) {
  return elements * (width == 1 ? 4 : width == 8 ? 11 : 8);
}

/// The axis that is nearest in the source, of those that neither side has.
std::optional<size_t> nearest_free(const Move& move, const Crossing& taken) {
  std::optional<size_t> nearest;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (size_t i = 0; i < move.axes.size(); ++i) {
    const int64_t stride = std::abs(move.axes[i].src_stride);
    if (stride != 0 && stride < least && !is_steered(move.axes[i]) &&
        std::ranges::count(taken.rows, i) + std::ranges::count(taken.cols.axes, i) == 0) {
      nearest = i;
      least = stride;
    }
  }
  return nearest;
}

std::optional<size_t> next_row_axis(const Move& move, const Crossing& crossing) {
  const auto next = nearest_free(move, crossing);
  if (!next || crossing.row_count * move.width >= kLongRun) return std::nullopt;
  const Axis& last = move.axes[crossing.rows.back()];
  const int64_t reach = last.extent * std::abs(last.src_stride);
  const int64_t stride = std::abs(move.axes[*next].src_stride);
  const bool bridged = crossing.in_vectors && stride > reach && stride % move.width == 0 &&
                       stride <= most_read(move.width, crossing.row_count);
  return stride == reach || bridged ? next : std::nullopt;
}

}  // namespace

size_t innermost_axis(const Move& move) {
  return move.axes.size() - (move.axes.back().role == Axis::Role::kDestinations ? 2 : 1);
}

std::optional<size_t> Columns::next(const Move& move) const {
  size_t axis = axes.back();
  if (axis > 0 && move.axes[axis - 1].role == Axis::Role::kDestinations) --axis;
  if (axis-- == 0 || count > cpu::kLongestTable / 2 ||
      move.axes[axis].dst_stride != count * move.axes[axes[0]].dst_stride) {
    return std::nullopt;
  }
  return axis;
}

void Columns::add(const Move& move, size_t axis) {
  axes.push_back(axis);
  count *= move.axes[axis].extent;
}

std::optional<Crossing> Crossing::find(const Move& move) {
  const int64_t width = move.width;
  if (move.axes.size() < 2 || width >= kLongRun) return std::nullopt;
  Crossing crossing{Columns(move), {}};
  Columns& cols = crossing.cols;
  const Axis& innermost = move.axes[cols.axes[0]];
  // A few neighbours, such as a pixel's channels in reverse, count as one element.
  const bool is_pixel = !is_steered(innermost) && std::abs(innermost.src_stride) <= width &&
                        innermost.extent * width <= kCacheLine / 2;
  if (is_pixel && cols.next(move)) cols.add(move, *cols.next(move));
  const auto nearest = nearest_free(move, crossing);
  if (!nearest) return std::nullopt;
  const int64_t stride = std::abs(move.axes[*nearest].src_stride);
  if (stride >= spacing(move, move.axes[cols.axes.back()]) || stride >= kLongRun)
    return std::nullopt;

  crossing.rows = {*nearest};
  crossing.row_count = move.axes[*nearest].extent;
  crossing.in_vectors = is_lane(width) && innermost.dst_stride == width && stride % width == 0 &&
                        stride <= most_read(width, 1);
  crossing.row_step = crossing.in_vectors ? width : stride;
  // The shorter side has the first claim on an axis that would lengthen both.
  for (bool has_values = reads_values(move.axes[cols.axes.back()]);;) {
    const auto row = next_row_axis(move, crossing);
    auto col = cols.count * width < 2 * kLongRun ? cols.next(move) : std::nullopt;
    if (col && (std::ranges::count(crossing.rows, *col) != 0 ||
                (has_values && reads_values(move.axes[*col])))) {
      col.reset();
    }
    if (col && (!row || cols.count <= crossing.row_count)) {
      cols.add(move, *col);
      has_values |= reads_values(move.axes[*col]);
    } else if (row) {
      crossing.rows.push_back(*row);
      crossing.row_count *= move.axes[*row].extent;
    } else {
      return crossing;
    }
  }
}

}  // namespace restride
