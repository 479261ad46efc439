#include "plan/by_rows.hpp"

#include <optional>

#include "plan/boxes.hpp"
#include "plan/normalise.hpp"
#include "plan/parts.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

constexpr int64_t kMostParts = 64;

struct Rows {
  /// Normalised, with the axes that count rows first.
  Vector<Move> parts;
  /// Has those axes. Its element is the stretch of memory that holds one row.
  Move windows;
};

bool is_kept(const Axis& axis) {
  return axis.role == Axis::Role::kAffine && axis.src_stride == axis.dst_stride;
}

/// The bytes that the parts touch at the first position of their `outer` axes.
void find_window(Rows& rows, size_t outer) {
  const Byte* origin = rows.parts[0].dst;
  int64_t begin = 0;
  int64_t end = 0;
  for (const Move& part : rows.parts) {
    for (const auto stride : {&Axis::dst_stride, &Axis::src_stride}) {
      const bool reading = stride == &Axis::src_stride;
      int64_t low = distance(origin, reading ? part.src : part.dst);
      int64_t high = low + part.width;
      const auto include = [&](int64_t extent, int64_t step) {
        (step < 0 ? low : high) += (extent - 1) * step;
      };
      for (const Axis& axis : std::span(part.axes).subspan(outer))
        include(axis.extent, axis.*stride);
      for (const Lookup& lookup : part.lookups) include(reading ? lookup.extent : 1, lookup.stride);
      begin = std::min(begin, low);
      end = std::max(end, high);
    }
  }
  rows.windows.src = rows.windows.dst = rows.parts[0].dst + begin;
  rows.windows.width = end - begin;
}

std::optional<Rows> find_rows(std::span<const Move> moves) {
  Rows rows;
  for (const Move& move : moves) {
    if (!move.destinations.empty() || (move.mirrors() && move.looks_up()) ||
        count_parts(move, kMostParts) + std::ssize(rows.parts) > kMostParts) {
      return std::nullopt;
    }
    for_each_part(move, [&](Move& part) { normalise(rows.parts.emplace_back(std::move(part))); });
  }
  if (rows.parts.empty()) return std::nullopt;

  auto& outer = rows.windows.axes;
  for (const Axis& axis : rows.parts[0].axes) {
    const auto has_it = [&](const Move& part) {
      if (part.axes.size() <= outer.size()) return false;
      const Axis& own = part.axes[outer.size()];
      return is_kept(own) && own.extent == axis.extent && own.dst_stride == axis.dst_stride;
    };
    if (!std::ranges::all_of(rows.parts, has_it)) break;
    outer.push_back({axis.extent, axis.dst_stride, axis.dst_stride});
  }
  // As many of those axes as leave each row a window of its own.
  for (; !outer.empty(); outer.pop_back()) {
    find_window(rows, outer.size());
    int64_t reach = rows.windows.width;
    size_t axis = outer.size();
    for (; axis > 0 && reach <= outer[axis - 1].dst_stride; --axis) {
      reach += (outer[axis - 1].extent - 1) * outer[axis - 1].dst_stride;
    }
    if (axis == 0) return rows;
  }
  return std::nullopt;
}

}  // namespace

bool can_run_by_rows(std::span<const Move> moves) { return find_rows(moves).has_value(); }

void run_by_rows(std::span<const Move> moves, const Context& context) {
  const std::optional<Rows> found = find_rows(moves);
  if (!found) return;
  const Move& windows = found->windows;
  const int64_t cost = 2 * windows.size() * windows.width;
  const Ints extents = fit_box(windows, windows.width, 128 * kKiB);
  for_each_box(windows, extents, cost, context, [&](Move& save, Context inner, const Ints& start) {
    std::optional<Tensor> large;
    if (windows.width > kScratchBytes) large.emplace(TensorType{kUInt8, {windows.width}});
    save.dst = large ? large->mutable_data() : scratch(Scratch::kSaved);
    int64_t stride = windows.width;
    for (size_t i = save.axes.size(); i-- > 0; stride *= save.axes[i].extent)
      save.axes[i].dst_stride = stride;
    const Move saved = save;
    run_move(save, inner);
    inner.may_stage_indices = false;  // They would go to the same scratch.
    for (Move part : found->parts) {
      const int64_t within_row = distance(windows.src, part.src);
      for (size_t i = 0; i < saved.axes.size(); ++i) {
        part.advance(part.axes[i], start[i]);
        part.axes[i].extent = saved.axes[i].extent;
        part.axes[i].src_stride = saved.axes[i].dst_stride;
      }
      part.src = saved.dst + within_row;
      run_move(part, inner);
    }
    return true;
  });
}

}  // namespace restride
