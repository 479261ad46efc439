#include "plan/stacked.hpp"

#include <bit>

#include "core/format.hpp"
#include "plan/boxes.hpp"
#include "plan/plan.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

bool is_narrow_lane(const Move& move) {
  return move.width <= 8 && std::has_single_bit<uint64_t>(move.width) && !move.axes.empty() &&
         move.size() >= 256;
}

bool is_plain(const Move& move) {
  return std::ranges::all_of(move.axes,
                             [](const Axis& axis) { return axis.role == Axis::Role::kAffine; });
}

bool write_alike(std::span<const Axis> a, std::span<const Axis> b) {
  return std::ranges::equal(a, b, [](const Axis& x, const Axis& y) {
    return x.extent == y.extent && x.dst_stride == y.dst_stride;
  });
}

bool read_alike(std::span<const Axis> a, std::span<const Axis> b) {
  return std::ranges::equal(a, b, {}, &Axis::src_stride, &Axis::src_stride);
}

/// A few contiguous sources need no scratch.
bool try_interleaving(std::span<const Move> moves, const Context& context) {
  Move move = moves[0];
  const Axis& innermost = move.axes.back();
  if (moves.size() > 4 || innermost.src_stride != move.width ||
      innermost.dst_stride != std::ssize(moves) * move.width) {
    return false;
  }
  Ints sources;
  for (const Move& each : moves) {
    if (!read_alike(each.axes, move.axes)) return false;
    sources.push_back(distance(move.src, each.src));
  }
  if (context.explanation != nullptr)
    context.explain(formatted("{} sources, each: {}", moves.size(), to_string(move)));
  const Plan plan(move, sources, context);
  context.explanation != nullptr ? context.explain(plan.to_string())
                                 : static_cast<void>(plan.run());
  return true;
}

}  // namespace

size_t count_stackable(std::span<const Move> moves) {
  const Move& first = moves[0];
  if (!is_narrow_lane(first) || !is_plain(first)) return 1;
  size_t count = 1;
  while (count < moves.size() && moves[count].width == first.width &&
         distance(moves[count - 1].dst, moves[count].dst) == first.width &&
         write_alike(moves[count].axes, first.axes)) {
    ++count;
  }
  return count;
}

void run_stacked(std::span<const Move> moves, const Context& context) {
  if (try_interleaving(moves, context)) return;
  const auto count = std::ssize(moves);
  const int64_t width = moves[0].width;
  if (context.explanation != nullptr)
    context.explain(formatted("{} sources through scratch", count));
  const Move& whole = moves[0];
  const int64_t bytes = count * 4 * kKiB;
  const Ints extents = fit_box(whole, width * count, bytes);
  const int64_t cost = 2 * count * whole.size() * width;
  for_each_box(whole, extents, cost, context,
               [&](Move& box, const Context& inner, const Ints& start) {
                 Byte* const rows = scratch(Scratch::kSaved);
                 int64_t pitch = width;
                 for (size_t i = box.axes.size(); i-- > 0; pitch *= box.axes[i].extent)
                   box.axes[i].src_stride = pitch;
                 pitch = odd_lines(pitch);
                 for (int64_t row = 0; row < count; ++row) {
                   Move save;
                   save.dst = rows + row * pitch;
                   save.src = moves[row].src;
                   save.width = width;
                   for (size_t i = 0; i < box.axes.size(); ++i) {
                     const int64_t stride = moves[row].axes[i].src_stride;
                     save.src += start[i] * stride;
                     save.axes.push_back({box.axes[i].extent, box.axes[i].src_stride, stride});
                   }
                   run_move(save, inner);
                 }
                 box.src = rows;
                 box.axes.push_back({count, width, pitch});
                 Context last_step = inner;
                 last_step.stream = context.stream;
                 return run_move(box, last_step);
               });
}

bool join_as_destination(Move& move, const Move& next) {
  if (!is_narrow_lane(next) || !is_plain(next) || move.width != next.width ||
      move.axes.size() < next.axes.size()) {
    return false;
  }
  const std::span<const Axis> axes = std::span(move.axes).first(next.axes.size());
  const bool joined = move.axes.size() == axes.size() + 1 &&
                      move.axes.back().role == Axis::Role::kDestinations &&
                      move.axes.back().src_stride == move.width;
  const int64_t count = joined ? move.axes.back().extent : 1;
  if ((!joined && (move.axes.size() != axes.size() || !is_plain(move))) ||
      distance(move.src, next.src) != count * move.width || !write_alike(axes, next.axes) ||
      !read_alike(axes, next.axes)) {
    return false;
  }
  if (!joined) {
    move.axes.push_back({1, 0, move.width, 0, 0, Axis::Role::kDestinations});
    move.destinations = {0};
  }
  ++move.axes.back().extent;
  move.destinations.push_back(distance(move.dst, next.dst));
  return true;
}

}  // namespace restride
