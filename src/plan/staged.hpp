#pragma once

#include <optional>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Some moves with indices or lengths cannot use vectors as their source lies, and can once a box
/// of it has been copied to scratch in another order:
///
/// - lengths that differ from column to column: each column becomes a row to mirror;
/// - the same indices in every row: each column becomes a run, which a transposition picks;
/// - a source that is stepped or transposed: it takes the destination's order.
///
/// Each step is an ordinary move, and together they are still faster than single elements. Runs the
/// normalised `move` so, and says whether its values were valid. Nothing where this does not pay.
std::optional<bool> try_staged(const Move& move, const Context& context);

/// Whether the move's lengths change within a few bytes of its destination.
bool has_interleaved_lengths(const Move& move);

}  // namespace restride
