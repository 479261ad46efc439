#pragma once

#include <optional>

#include "core/function_ref.hpp"
#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// Routes for a mirrored axis that is too long for scratch. Each takes a normalised move, and says
// whether its lengths were valid, or nothing where the route does not suit.
namespace restride {

/// Gives `step` each part of the move that has one length, as an affine move, with the number of
/// the axis that was mirrored and that length. False where a length had to be cut.
bool for_each_entry(const Move& move, const Context& context,
                    FunctionRef<void(Move&, const Context&, size_t, int64_t)> step);

/// Where each length governs a large part, that is a reversal and a copy.
std::optional<bool> try_by_entries(const Move& move, const Context& context);

/// Where narrow columns have lengths of their own, each line of the source is needed in many
/// places. Two passes then read it once, and the destination holds the columns in between.
std::optional<bool> try_in_two_passes(const Move& move, const Context& context);

}  // namespace restride
