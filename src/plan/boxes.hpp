#pragma once

#include <cstdint>

#include "core/function_ref.hpp"
#include "core/workspace.hpp"
#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// For moves that take several steps: each step is a small move of its own, on one box of the nest,
// through memory that stays in the thread's cache.
namespace restride {

/// Cuts the nest into boxes of at most `extents`, and gives each to `step` as a move and its first
/// position, on as many threads as `cost`, in bytes of copying, deserves. An axis that is still
/// mirrored must stay whole. An explanation follows the first box only. False where any step was.
bool for_each_box(const Move& move, const Ints& extents, int64_t cost, const Context& context,
                  FunctionRef<bool(Move&, const Context&, const Ints&)> step);

/// A box of at most `bytes` that holds the axis `whole`, if there is one, and then as much of the
/// innermost axes as it can. Each position counts as `width` bytes.
Ints fit_box(const Move& move, int64_t width, int64_t bytes, const Axis* whole = nullptr);

/// An odd number of cache lines, so that consecutive rows fall into different cache sets.
constexpr int64_t odd_lines(int64_t bytes) {
  return (ceil_div(bytes, kCacheLine) | 1) * kCacheLine;
}

}  // namespace restride
