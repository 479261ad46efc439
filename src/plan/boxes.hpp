#pragma once

#include <cstdint>

#include "core/function_ref.hpp"
#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// For moves that take several steps: each step is a small move of its own, on one box of the nest,
// through memory that stays in the thread's cache.
namespace restride {

/// Cuts the nest into boxes of at most `extents`, and gives each to `step` as a move, on as many
/// threads as `cost`, in bytes of copying, deserves. A mirrored axis must stay whole. An
/// explanation follows the first box only. False where any step was.
bool for_each_box(const Move& move, const Ints& extents, int64_t cost, const Context& context,
                  FunctionRef<bool(Move&, const Context&)> step);

enum class Scratch : uint8_t { kInPlace, kTransposedSource, kTransposedResult };

inline constexpr int64_t kScratchBytes = 288 * kKiB;

/// `kScratchBytes` that belong to the calling thread, aligned to a cache line.
Byte* scratch(Scratch use);

}  // namespace restride
