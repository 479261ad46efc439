#pragma once

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Throws for the first value, in row-major order, that fails the check.
void run_check(const Check& check, const Context& context);

}  // namespace restride
