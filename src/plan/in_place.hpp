#pragma once

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Whether the move reads exactly the elements that it writes, each axis forwards, backwards or
/// mirrored.
bool can_run_in_place(const Move& move);

/// Runs such a move, whose lengths have been checked, through a fixed amount of scratch.
void run_in_place(Move move, const Context& context);

}  // namespace restride
