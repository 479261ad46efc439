#pragma once

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

// A fused gather may read its indices mirrored, reversed or transposed, which no gather kernel does
// well. So a box of indices is first moved into scratch, and the gather reads them from there.
namespace restride {

bool needs_staged_indices(const Move& move);

bool run_with_staged_indices(const Move& move, const Context& context);

}  // namespace restride
