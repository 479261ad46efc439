#pragma once

#include <optional>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Some moves are fast only a column at a time, and their columns are too long for scratch:
///
/// - narrow columns that are mirrored, each within a length of its own;
/// - a gather of rows from a table that is stored by columns.
///
/// The destination is then cut into blocks of rows. A first pass leaves each block with its final
/// elements, but column by column, and a second transposes each block where it lies. Runs the
/// normalised `move` so, and says whether its values were valid. Nothing where this does not pay.
std::optional<bool> try_in_two_passes(const Move& move, const Context& context);

}  // namespace restride
