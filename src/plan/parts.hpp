#pragma once

#include "core/function_ref.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Gives `visit` a move without pieces for each combination of one piece on each axis. The
/// combinations are made one at a time, since six padded axes have 729.
void for_each_part(const Move& move, FunctionRef<void(Move&)> visit);

/// The same for each destination of a move that has several.
void for_each_destination(const Move& move, FunctionRef<void(Move&)> visit);

/// How many parts a move's pieces make, or `most + 1` if it is more than `most`.
int64_t count_parts(const Move& move, int64_t most);

}  // namespace restride
