#pragma once

#include <span>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Short rows may be made of pieces whose sources advance at different paces: pixels and their
/// alpha, or points and a constant. No one move says that, but one pattern of shuffles can.
///
/// Where the normalised moves at the front of `moves`, in the order of their destinations, are such
/// pieces, runs nearly all their rows, leaves them the rest, and returns their number. Otherwise 0.
size_t try_weaving(std::span<Move> moves, const Context& context);

}  // namespace restride
