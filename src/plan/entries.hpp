#pragma once

#include <optional>

#include "core/function_ref.hpp"
#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// A mirror as plain moves, which its lengths mark out. Each function takes a normalised move.
namespace restride {

/// Gives `step` each part of the move that has one length, as an affine move, with the number of
/// the axis that was mirrored and that length. False where a length had to be cut.
bool for_each_entry(const Move& move, const Context& context,
                    FunctionRef<void(Move&, const Context&, size_t, int64_t)> step);

/// Where each length governs a large part, that is a reversal and a copy. Runs the move so, and
/// says whether its lengths were valid. Nothing where the parts are small.
std::optional<bool> try_by_entries(const Move& move, const Context& context);

/// Where no length comes near the end of the axis, the rest is a plain copy. Runs the two parts and
/// says whether the lengths were valid. Nothing where the rest is short.
std::optional<bool> try_without_tail(const Move& move, const Context& context);

}  // namespace restride
