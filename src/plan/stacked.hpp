#pragma once

#include <span>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// Moves of narrow elements that lie side by side, in the destination or in the source, are together
// a transposition, which has vector kernels. All moves here are affine and normalised.
namespace restride {

/// Scratch has room for this many sources.
inline constexpr size_t kMostStacked = 64;

/// How many moves at the front fill neighbouring elements of the destination: at least 1.
size_t count_stackable(std::span<const Move> moves);

/// Runs such moves: a box of each source goes to a row of scratch, which is then transposed.
void run_stacked(std::span<const Move> moves, const Context& context);

/// Makes `next` one more destination of `move`, if it reads the neighbouring elements of the
/// source. `move` must then be normalised again.
bool join_as_destination(Move& move, const Move& next);

}  // namespace restride
