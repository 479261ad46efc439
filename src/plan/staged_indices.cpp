#include "plan/staged_indices.hpp"

#include <optional>

#include "plan/boxes.hpp"
#include "plan/plan.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

constexpr int64_t kIndexBoxBytes = 32 * kKiB;

bool run_on_saved_indices(Move& box, const Context& context, const Context& whole) {
  Move indices;
  indices.src = box.indices;
  indices.width = box.index_type.width;
  indices.lengths = std::exchange(box.lengths, nullptr);
  indices.length_type = box.length_type;
  const int64_t tuple = std::ssize(box.lookups);
  indices.axes.push_back({tuple, indices.width, tuple > 1 ? box.lookups[1].index_offset : 0});
  for (int64_t i = 0; i < tuple; ++i) box.lookups[i].index_offset = i * indices.width;
  int64_t bytes = tuple * indices.width;
  for (size_t i = box.axes.size(); i-- > 0;) {
    Axis& axis = box.axes[i];
    if (!depends_on_values(axis)) continue;
    indices.axes.push_back(
        {axis.extent, bytes, axis.index_stride, 0, axis.length_stride, axis.role});
    axis = {axis.extent, axis.dst_stride, axis.src_stride, bytes};
    bytes *= axis.extent;
  }
  // Only a mirrored axis, which cannot be cut, makes a box larger than scratch.
  std::optional<Tensor> large;
  if (bytes > kScratchBytes) large.emplace(TensorType{kUInt8, {bytes}});
  box.indices = indices.dst = large ? large->mutable_data() : scratch(Scratch::kSaved);
  Context last_step = context;
  last_step.stream = whole.stream;
  last_step.may_stage_indices = false;
  const bool lengths_valid = run_move(indices, context);
  return run_move(box, last_step) && lengths_valid;
}

}  // namespace

bool needs_staged_indices(const Move& move) {
  if (!move.looks_up()) return false;
  if (move.mirrors()) return true;
  if (!is_byte_table(move) || move.size() < 4 * kKiB) return false;
  const auto is_plain = [](const Axis& axis) {
    return axis.src_stride == 0 && axis.index_stride != 0;
  };
  const Axis& innermost = move.axes.back();
  return std::ranges::all_of(move.axes, is_plain) &&
         (innermost.index_stride != move.index_type.width || innermost.extent < 64);
}

bool run_with_staged_indices(const Move& move, const Context& context) {
  if (context.explanation != nullptr) context.explain("indices through scratch");
  int64_t index_bytes = move.index_type.width * std::ssize(move.lookups);
  const int64_t width = std::max(move.width, index_bytes);
  for (const Axis& axis : move.axes) index_bytes *= depends_on_values(axis) ? axis.extent : 1;
  if (move.width >= kCacheLine && index_bytes <= kScratchBytes) {
    // All at once, so that the gather can follow the destination and fetch far ahead.
    Move whole = move;
    return run_on_saved_indices(whole, context, context);
  }
  const Axis* mirrored = std::ranges::find(move.axes, Axis::Role::kMirrored, &Axis::role);
  const Ints extents =
      fit_box(move, width, move.width >= kCacheLine ? 32 * kIndexBoxBytes : kIndexBoxBytes,
              move.mirrors() ? mirrored : nullptr);
  return for_each_box(move, extents, 2 * move.size() * width, context,
                      [&](Move& box, const Context& inner, const Ints& /*start*/) {
                        return run_on_saved_indices(box, inner, context);
                      });
}

}  // namespace restride
