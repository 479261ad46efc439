#include "plan/transposed.hpp"

#include <algorithm>
#include <cstdlib>

#include "plan/boxes.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

/// Below this, planning three moves costs more than they save.
constexpr int64_t kFewestElements = 2048;

}  // namespace

std::unique_ptr<TransposedRoute> TransposedRoute::find(const Move& move) {
  const auto& axes = move.axes;
  const int64_t width = move.width;
  if (move.is_affine() || axes.size() < 2 || move.size() < kFewestElements ||
      (width != 1 && width != 2 && width != 4)) {
    return nullptr;
  }
  const size_t last = axes.size() - 1;
  if (axes[last].dst_stride != width) return nullptr;
  size_t along = last;
  size_t across = last - 1;
  if (move.mirrors()) {
    along = std::ranges::find(axes, Axis::Role::kMirrored, &Axis::role) - axes.begin();
    across =
        along != last ? last : std::ranges::find(axes, width, &Axis::src_stride) - axes.begin();
    if (across > last || across == along) return nullptr;
  } else if (width > 1 || move.lookups.size() > 1 || axes[across].index_stride != 0 ||
             axes[along].src_stride != 0 || move.lookups[0].stride != width ||
             move.lookups[0].extent > 2 * axes[along].extent) {
    return nullptr;
  }
  if (std::min(axes[along].extent, axes[across].extent) * width < 16) return nullptr;

  auto route = std::make_unique<TransposedRoute>();
  route->move_ = move;
  route->along_ = along;
  route->across_ = across;
  return route->fit_band() ? std::move(route) : nullptr;
}

bool TransposedRoute::fit_band() {
  const int64_t width = move_.width;
  const int64_t length =
      std::max(move_.axes[along_].extent, is_mirror() ? 0 : move_.lookups[0].extent);
  const int64_t line = kCacheLine / width;
  // A mirror reads a short piece of each source row, so its bands are wide. A lookup reads whole
  // rows, and its bands can stay in the first-level cache.
  const int64_t wanted = (is_mirror() ? 128 : 16) * kKiB / (length * width) / line * line;
  band_ = std::min(std::max(wanted, line), move_.axes[across_].extent);
  along_stride_ = is_mirror() ? width : odd_lines(band_ * width);
  across_stride_ = is_mirror() ? odd_lines(length * width) : width;
  return std::max(length * along_stride_, band_ * across_stride_) <= kScratchBytes &&
         length * band_ >= kFewestElements;
}

bool TransposedRoute::run(const Context& context) const {
  if (context.explanation != nullptr) context.explain("transposed through scratch");
  Ints extents(move_.axes.size(), 1);
  extents[along_] = move_.axes[along_].extent;
  extents[across_] = band_;
  return for_each_box(move_, extents, 4 * move_.size() * move_.width, context,
                      [&](Move& band, const Context& inner, const Ints& /*start*/) {
                        return run_band(band, inner, context.stream);
                      });
}

bool TransposedRoute::run_band(const Move& band, const Context& context, bool stream) const {
  const Axis along = band.axes[along_];
  const Axis across = band.axes[across_];
  const auto copy = [&](Byte* dst, const Byte* src, Axis first, Axis second, const Context& how) {
    Move move;
    move.dst = dst;
    move.src = src;
    move.width = band.width;
    move.axes = {first, second};
    run_move(move, how);
  };
  Context last_step = context;
  last_step.stream = stream;

  Move middle = band;
  middle.axes = {along, across};
  if (!is_mirror() || along.src_stride != band.width) {
    Byte* source = scratch(Scratch::kSource);
    copy(source, band.src,
         is_mirror() ? Axis{along.extent, along_stride_, along.src_stride}
                     : Axis{band.lookups[0].extent, along_stride_, band.lookups[0].stride},
         {across.extent, across_stride_, across.src_stride}, context);
    middle.src = source;
    (is_mirror() ? middle.axes[0].src_stride : middle.lookups[0].stride) = along_stride_;
    middle.axes[1].src_stride = across_stride_;
  }
  if (is_mirror() && along.dst_stride == band.width) return run_move(middle, last_step);

  Byte* result = scratch(Scratch::kResult);
  middle.dst = result;
  middle.axes[0].dst_stride = along_stride_;
  middle.axes[1].dst_stride = across_stride_;
  Context in_cache = context;
  in_cache.prefetch = false;
  const bool valid = run_move(middle, in_cache);
  copy(band.dst, result, {along.extent, along.dst_stride, along_stride_},
       {across.extent, across.dst_stride, across_stride_}, last_step);
  return valid;
}

}  // namespace restride
