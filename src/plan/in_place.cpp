// A box of the nest that holds every reversed axis whole reads only itself: it is saved to scratch
// and moved back. Where such a box is too large, a reversal is its own inverse, so each box in the
// first half of the outermost reversed axis trades places with its image. A mirror that is too
// large is a reversal for each of its lengths.

#include "plan/in_place.hpp"

#include <algorithm>

#include "plan/boxes.hpp"
#include "plan/entries.hpp"
#include "plan/normalise.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

/// With its image and its copy, a box still fits a core's own cache.
constexpr int64_t kBoxBytes = 64 * kKiB;

bool is_reversed(const Axis& axis) {
  return axis.role == Axis::Role::kAffine && axis.src_stride != axis.dst_stride;
}

/// Copies what `box` reads to scratch, and makes it read from there.
void save_source(Move& box, const Context& context) {
  Move save;
  save.dst = scratch(Scratch::kSaved);
  save.src = box.src;
  save.width = box.width;
  save.axes = box.axes;
  int64_t stride = box.width;
  for (size_t i = box.axes.size(); i-- > 0; stride *= box.axes[i].extent) {
    Axis& axis = box.axes[i];
    // In the source's own direction, so that saving is a plain copy.
    const int64_t saved_stride = axis.src_stride < 0 ? -stride : stride;
    if (saved_stride < 0) save.dst += (axis.extent - 1) * stride;
    save.axes[i] = {axis.extent, saved_stride, axis.src_stride};
    axis.src_stride = saved_stride;
  }
  box.src = save.dst;
  run_move(save, context);
}

bool move_within_box(Move& box, const Context& context, const Ints& /*start*/) {
  save_source(box, context);
  return run_move(box, context);
}

bool trade_with_image(Move& box, const Context& context, const Ints& /*start*/) {
  Move back = box;
  back.dst = const_cast<Byte*>(box.src);
  back.src = box.dst;
  for (Axis& axis : back.axes) std::swap(axis.dst_stride, axis.src_stride);
  save_source(back, context);
  run_move(box, context);
  return run_move(back, context);
}

void reverse_in_place(Move& move, const Context& context) {
  const Axis* outermost = std::ranges::find_if(move.axes, is_reversed);
  if (outermost == move.axes.end()) return;
  const size_t axis = outermost - move.axes.begin();
  const int64_t cost = 2 * move.size() * move.width;
  const Ints extents = fit_box(move, move.width, kBoxBytes);
  if (extents[axis] == outermost->extent) {
    for_each_box(move, extents, cost, context, &move_within_box);
    return;
  }
  const Axis whole = *outermost;
  move.axes[axis].extent /= 2;
  for_each_box(move, extents, cost, context, &trade_with_image);
  if (whole.extent % 2 == 1) {
    move.dst += whole.extent / 2 * whole.dst_stride;
    move.src += whole.extent / 2 * whole.src_stride;
    move.axes.erase(axis);
    run_in_place(move, context);
  }
}

void mirror_in_place(const Move& move, const Context& context) {
  const Axis* mirrored = std::ranges::find(move.axes, Axis::Role::kMirrored, &Axis::role);
  const int64_t cost = 2 * move.size() * move.width;
  const int64_t column = mirrored->extent * move.width;
  // Where lengths change along an inner axis, a box takes at least a cache line of each position.
  const bool interleaved = move.width < kCacheLine && move.axes.back().length_stride != 0;
  const int64_t least = interleaved ? column * (kCacheLine / move.width) : column;
  if (least <= (interleaved ? kScratchBytes : kBoxBytes)) {
    const int64_t bytes = interleaved ? kScratchBytes : kBoxBytes;
    for_each_box(move, fit_box(move, move.width, bytes, mirrored), cost, context, &move_within_box);
    return;
  }

  for_each_entry(move, context, [](Move& entry, const Context& inner, size_t axis, int64_t length) {
    entry.axes[axis].extent = length;
    entry.reverse(axis);
    run_in_place(entry, inner);
  });
}

}  // namespace

bool can_run_in_place(const Move& move) {
  if (move.looks_up() || !move.pieces.empty()) return false;
  int64_t far_corner = 0;
  for (const Axis& axis : move.axes) {
    if (axis.role == Axis::Role::kDestinations) return false;
    if (axis.extent == 1 || axis.src_stride == axis.dst_stride) continue;
    if (axis.src_stride != -axis.dst_stride || move.mirrors()) return false;
    far_corner += (axis.extent - 1) * axis.dst_stride;
  }
  return distance(move.dst, move.src) == far_corner;
}

void run_in_place(Move move, const Context& context) {
  if (move.width == 0 || move.size() == 0) return;
  normalise(move);
  if (move.width > 4 * kKiB) {  // So that boxes can cut elements.
    move.axes.push_back({move.width, 1, 1});
    move.width = 1;
  }
  if (move.mirrors()) return mirror_in_place(move, context);
  reverse_in_place(move, context);
}

}  // namespace restride
