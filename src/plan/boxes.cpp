#include "plan/boxes.hpp"

#include <atomic>

#include "core/format.hpp"
#include "core/parallel.hpp"

namespace restride {

bool for_each_box(const Move& move, const Ints& extents, int64_t cost, const Context& context,
                  FunctionRef<bool(Move&, const Context&, const Ints&)> step) {
  int64_t boxes = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    boxes *= ceil_div(move.axes[axis].extent, extents[axis]);
  }
  const int threads = static_cast<int>(std::min<int64_t>(context.threads_for(cost), boxes));
  if (context.explanation != nullptr) {
    context.explain(formatted("{} box{} of {}, {} thread{}; in each:", boxes,
                              boxes == 1 ? "" : "es", to_string(extents), threads,
                              threads == 1 ? "" : "s"));
    boxes = 1;
  }
  const Context inner = context.within_tile();
  std::atomic<bool> valid = true;
  parallel_for(boxes, threads, [&](int64_t index) {
    Move box = move;
    Ints start(extents.size(), 0);
    for (size_t i = extents.size(); i-- > 0;) {
      Axis& axis = box.axes[i];
      const int64_t count = ceil_div(axis.extent, extents[i]);
      start[i] = index % count * extents[i];
      index /= count;
      box.advance(axis, start[i]);
      axis.extent = std::min(extents[i], axis.extent - start[i]);
    }
    if (!step(box, inner, start)) valid = false;
  });
  return valid;
}

Ints fit_box(const Move& move, int64_t width, int64_t bytes, const Axis* whole) {
  Ints extents(move.axes.size(), 1);
  int64_t room = bytes / width / (whole != nullptr ? whole->extent : 1);
  for (size_t i = extents.size(); i-- > 0;) {
    const Axis& axis = move.axes[i];
    extents[i] = &axis == whole ? axis.extent : std::clamp<int64_t>(room, 1, axis.extent);
    if (&axis != whole) room /= extents[i];
  }
  return extents;
}

}  // namespace restride
