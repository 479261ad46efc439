#pragma once

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Plans and runs a move without pieces, whose destination overlaps nothing that it reads, and uses
/// the move up. False where an index or a length was out of range.
bool run_move(Move& move, const Context& context);

}  // namespace restride
