#include "plan/staged.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "plan/boxes.hpp"
#include "plan/bundle.hpp"
#include "plan/crossing.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

/// How a box lies in scratch. The number of the move's axes stands for its lookup.
struct Staging {
  AxisList order;  ///< Innermost first.
  int64_t bytes = 128 * kKiB;
  bool transposes = false;  ///< The first of `order` is not the destination's innermost axis.
  Ints extents;
};

/// The move's axes, and after them the one that it looks up.
SmallVector<Axis, 8> source_axes(const Move& move) {
  SmallVector<Axis, 8> axes(move.axes.begin(), move.axes.end());
  if (move.looks_up()) axes.push_back({move.lookups[0].extent, 0, move.lookups[0].stride});
  return axes;
}

/// The destination's order, but for `first`. The lookup takes the place of its innermost indices.
AxisList order_with_first(const Move& move, size_t first) {
  AxisList order = {first};
  bool has_lookup = !move.looks_up();
  for (size_t axis = move.axes.size(); axis-- > 0;) {
    if (!has_lookup && move.axes[axis].index_stride != 0) {
      order.push_back(move.axes.size());
      has_lookup = true;
    }
    if (axis != first) order.push_back(axis);
  }
  return order;
}

std::optional<Staging> choose_order(const Move& move) {
  const auto& axes = move.axes;
  const int64_t width = move.width;
  const size_t last = axes.size() - 1;
  if (axes[last].dst_stride != width || move.lookups.size() > 1) return std::nullopt;
  if (has_interleaved_lengths(move)) {
    const size_t along = mirrored_axis(move);
    if (!is_lane(width) || (width == 8 && axes[last].extent >= 8) ||
        axes[along].extent * width < 16)
      return std::nullopt;
    return Staging{order_with_first(move, along), 128 * kKiB, true, {}};
  }
  if (move.looks_up()) {
    int64_t picks = 1;
    for (const Axis& axis : axes) {
      if (axis.index_stride != 0 && axis.src_stride == 0) picks *= axis.extent;
    }
    if (move.lookups[0].extent > (width == 1 ? 4 : 2) * picks) return std::nullopt;
    if (axes[last].index_stride != 0) {
      const bool shared = last > 0 && axes[last].src_stride == 0 && !is_steered(axes[last - 1]) &&
                          axes[last - 1].src_stride != 0;
      // Wider elements are picked as fast one by one, while a row stays in the nearest cache.
      const bool narrow = width == 1 || (width == 2 && move.lookups[0].extent >= 512);
      if (!shared || !narrow || std::min(axes[last].extent, axes[last - 1].extent) * width < 16) {
        return std::nullopt;
      }
      return Staging{order_with_first(move, last - 1), 32 * kKiB, true, {}};
    }
  }
  if (width > 16 || std::abs(axes[last].src_stride) <= width) return std::nullopt;
  return Staging{order_with_first(move, last), 64 * kKiB, false, {}};
}

/// Grows a box from the axes that it must hold whole.
class BoxFitter {
 public:
  explicit BoxFitter(const Move& move) : move_(move), axes_(source_axes(move)) {
    for (size_t i = 0; i < axes_.size(); ++i) {
      const bool whole = i == move.axes.size() || axes_[i].role == Axis::Role::kMirrored;
      extents.push_back(whole ? axes_[i].extent : 1);
      by_source_.push_back(i);
    }
    by_destination_ = order_with_first(move, move.axes.size() - 1);
    std::ranges::sort(by_source_, {}, [&](size_t i) { return std::abs(axes_[i].src_stride); });
  }

  int64_t bytes() const {
    int64_t total = move_.width;
    for (size_t i = 0; i < axes_.size(); ++i) total *= takes_room(i) ? extents[i] : 1;
    return total;
  }

  /// Makes the runs on both sides `run` bytes long, within `room`. False where that was too little.
  bool lengthen_runs(int64_t run, int64_t room) {
    const bool written = lengthen(by_destination_, run, room, &Axis::dst_stride);
    return lengthen(by_source_, run, room, &Axis::src_stride) && written;
  }

  /// The same for the axis that comes first in scratch.
  bool lengthen_axis(size_t axis, int64_t run, int64_t room) {
    return lengthen({axis}, run, room, &Axis::dst_stride);
  }

  void fill(int64_t room) {
    for (const size_t axis : by_destination_) grow(axis, axes_[axis].extent, room);
  }

  Ints extents;

 private:
  bool takes_room(size_t axis) const { return axes_[axis].src_stride != 0 || move_.mirrors(); }

  void grow(size_t axis, int64_t wanted, int64_t room) {
    const int64_t line = std::max<int64_t>(kCacheLine / move_.width, 1);
    // Indices take no room. Each box should pick far more than it copies, and leave work for
    // others.
    int64_t most = takes_room(axis) ? room / (bytes() / extents[axis])
                                    : std::max(8 * extents.back(), 4 * kKiB);
    if (most > line) most -= most % line;
    extents[axis] = std::max(extents[axis], std::min({wanted, most, axes_[axis].extent}));
  }

  bool lengthen(const AxisList& order, int64_t run, int64_t room, int64_t Axis::*stride) {
    int64_t length = move_.width;
    for (const size_t axis : order) {
      if (axes_[axis].*stride == 0 || length >= run) continue;
      grow(axis, ceil_div(run, length), room);
      length *= extents[axis];
      if (extents[axis] < axes_[axis].extent) return length >= run;
    }
    return true;
  }

  const Move& move_;
  SmallVector<Axis, 8> axes_;
  AxisList by_source_;
  AxisList by_destination_;
};

/// Each axis's stride in scratch, and last the bytes of all.
Ints strides_in_scratch(const Move& box, const Staging& staging) {
  const auto axes = source_axes(box);
  Ints strides(axes.size() + 1, 0);
  int64_t stride = box.width;
  for (const size_t axis : staging.order) {
    if (axes[axis].src_stride == 0 && !box.mirrors()) continue;
    strides[axis] = stride;
    stride *= axes[axis].extent;
    if (staging.transposes && axis == staging.order[0] && stride > kCacheLine)
      stride = odd_lines(stride);
  }
  strides.back() = stride;
  return strides;
}

bool fit_staging(const Move& move, Staging& staging) {
  // An odd number of lines can be half as much again, but only for rows too short to fill scratch.
  constexpr int64_t kRoom = kScratchBytes / 9 * 8;
  BoxFitter fitter(move);
  const size_t first = staging.order[0];
  if (fitter.bytes() > kRoom || !fitter.lengthen_axis(first, 16, kRoom) ||
      !fitter.lengthen_runs(16, kRoom)) {
    return false;
  }
  fitter.lengthen_axis(first, kCacheLine, kRoom);
  fitter.lengthen_runs(kCacheLine, kRoom);
  fitter.lengthen_runs(4 * kCacheLine, staging.bytes);
  fitter.fill(staging.bytes);
  Move box = move;
  staging.extents = fitter.extents;
  staging.extents.resize(move.axes.size());
  for (size_t i = 0; i < box.axes.size(); ++i) box.axes[i].extent = staging.extents[i];
  return strides_in_scratch(box, staging).back() <= kScratchBytes;
}

bool run_box(Move& box, const Staging& staging, Context context, bool stream) {
  const Ints strides = strides_in_scratch(box, staging);
  const size_t first = staging.order[0];
  context.may_stage_source = false;
  if (!box.mirrors() || std::abs(box.axes[first].src_stride) != box.width) {
    Move copy;
    copy.dst = scratch(Scratch::kSource);
    copy.src = std::exchange(box.src, copy.dst);
    copy.width = box.width;
    const auto axes = source_axes(box);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (strides[i] != 0) copy.axes.push_back({axes[i].extent, strides[i], axes[i].src_stride});
      (i < box.axes.size() ? box.axes[i].src_stride : box.lookups[0].stride) = strides[i];
    }
    run_move(copy, context);
    context.prefetch = stream;  // The source is at hand now, but a large destination is not.
  }
  Context last_step = context;
  last_step.stream = stream;
  if (!box.mirrors() || !staging.transposes) return run_move(box, last_step);

  Move back;
  back.src = scratch(Scratch::kResult);
  back.dst = std::exchange(box.dst, scratch(Scratch::kResult));
  back.width = box.width;
  for (size_t i = 0; i < box.axes.size(); ++i) {
    back.axes.push_back(
        {box.axes[i].extent, std::exchange(box.axes[i].dst_stride, strides[i]), strides[i]});
  }
  const bool valid = run_move(box, context);
  last_step.prefetch = true;
  run_move(back, last_step);
  return valid;
}

}  // namespace

bool has_interleaved_lengths(const Move& move) {
  int64_t run = move.width;
  for (size_t i = move.axes.size(); i-- > 0 && run < kCacheLine / 2; run *= move.axes[i].extent) {
    if (move.axes[i].role == Axis::Role::kMirrored) return false;
    if (move.axes[i].length_stride != 0) return true;
  }
  return false;
}

std::optional<bool> try_staged(const Move& move, const Context& context) {
  auto staging = choose_order(move);
  if (!staging || !fit_staging(move, *staging)) return std::nullopt;
  if (context.explanation != nullptr)
    context.explain(staging->transposes ? "transposed through scratch" : "source through scratch");
  return for_each_box(move, staging->extents, 4 * move.size() * move.width, context,
                      [&](Move& box, const Context& inner, const Ints& /*start*/) {
                        return run_box(box, *staging, inner, context.stream);
                      });
}

}  // namespace restride
