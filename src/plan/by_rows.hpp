#pragma once

#include <span>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// In place, for moves that only rearrange within rows, such as a roll or a gather along the last
// axis: a few rows at a time are saved to scratch and moved back.
namespace restride {

/// Whether all the moves, whose indices and lengths are not overwritten, have such rows in common.
bool can_run_by_rows(std::span<const Move> moves);

void run_by_rows(std::span<const Move> moves, const Context& context);

}  // namespace restride
