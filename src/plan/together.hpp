#pragma once

#include <span>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// The most moves that are planned at one time.
inline constexpr size_t kMostInStep = 64;

/// Runs moves, with or without pieces, that do not depend on one another, and uses them up. False
/// where an index or a length was out of range.
bool run_together(std::span<Move> moves, const Context& context);

}  // namespace restride
