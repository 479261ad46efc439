#include "plan/weave.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>

#include "core/format.hpp"
#include "plan/pattern.hpp"
#include "plan/plan.hpp"
#include "plan/run_move.hpp"

namespace restride {
namespace {

constexpr int64_t kLongestRow = kCacheLine;
constexpr int64_t kFewestRows = 2048;
constexpr size_t kMostPieces = 8;

/// While the pattern is compiled, the sources stand this far apart, so that no load serves two.
constexpr int64_t kApart = int64_t{1} << 32;

/// How many moves at the front each put one element into the same rows, and fill them.
size_t count_pieces(std::span<const Move> moves) {
  int64_t bytes = 0;
  for (size_t i = 0; i < std::min(moves.size(), kMostPieces); ++i) {
    const Move& piece = moves[i];
    if (piece.axes.size() != 1 || distance(moves[0].dst, piece.dst) != bytes) return 0;
    const Axis& rows = piece.axes[0];
    const Axis& first = moves[0].axes[0];
    if (rows.role != Axis::Role::kAffine || rows.extent != first.extent ||
        rows.extent < kFewestRows || rows.dst_stride != first.dst_stride ||
        rows.dst_stride > kLongestRow || rows.src_stride < 0 || rows.src_stride > 2 * kLongestRow) {
      return 0;
    }
    bytes += piece.width;
    if (bytes == rows.dst_stride) return i + 1;
  }
  return 0;
}

/// The loads are offsets from the first of `starts`. Null where shuffles do not pay.
std::unique_ptr<cpu::Pattern> compile(std::span<const Move> pieces,
                                      std::span<const Byte* const> starts, int64_t unit,
                                      InstructionSet set) {
  auto pattern = std::make_unique<cpu::Pattern>();
  Vector<int64_t> strides;
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    for (int64_t at = 0; at < pieces[i].width; at += unit) {
      pattern->offsets.push_back(i * kApart + at);
      strides.push_back(pieces[i].axes[0].src_stride);
    }
  }
  compile_shuffles(*pattern, unit, strides, cpu::kMostTerms, set);
  if (pattern->steps == 0) return nullptr;
  for (int64_t& load : pattern->loads) {
    const int64_t piece = (load + kApart / 2) / kApart;
    pattern->paces.push_back(pattern->group_rows * pieces[piece].axes[0].src_stride);
    load += distance(starts[0], starts[piece]) - piece * kApart;
  }
  return pattern;
}

}  // namespace

size_t try_weaving(std::span<Move> moves, const Context& context) {
  const auto pieces = moves.first(count_pieces(moves));
  if (pieces.size() < 2) return 0;
  // A load may reach a vector's length beyond its bytes. So the first and last rows are left out,
  // and a constant is read from a copy with room on both sides.
  constexpr int64_t kMargin = kCacheLine;
  Byte constants[kMostPieces][kLongestRow + 2 * kMargin] = {};
  SmallVector<const Byte*, kMostPieces> starts;
  int64_t unit = 4;
  for (const Move& piece : pieces) {
    const int64_t stride = piece.axes[0].src_stride;
    Byte* const constant = constants[starts.size()] + kMargin;
    if (stride == 0 && context.explanation == nullptr)
      std::memcpy(constant, piece.src, piece.width);
    starts.push_back(stride == 0 ? constant : piece.src + kMargin * stride);
    unit = std::gcd(unit, piece.width);
  }
  auto pattern = compile(pieces, starts, unit, context.set);
  if (!pattern) return 0;

  const Axis rows = pieces[0].axes[0];
  const int64_t count = (rows.extent - 2 * kMargin) / pattern->group_rows * pattern->group_rows;
  Move woven;
  woven.dst = pieces[0].dst + kMargin * rows.dst_stride;
  woven.src = starts[0];
  woven.width = unit;
  woven.axes = {{count, rows.dst_stride}, {rows.dst_stride / unit, unit}};
  if (context.explanation != nullptr)
    context.explain(
        formatted("{} pieces of {} rows of {} bytes", pieces.size(), count, rows.dst_stride));
  Plan(woven, std::move(pattern), context).run();
  for (Move& piece : pieces) {
    Move head = piece;
    head.axes[0].extent = kMargin;
    run_move(head, context);
    piece.advance(piece.axes[0], kMargin + count);
    piece.axes[0].extent -= kMargin + count;
  }
  return pieces.size();
}

}  // namespace restride
