#pragma once

#include <vector>

#include "restride/ops/operator.hpp"

namespace restride::builtin {

/// Calls `declare_<name>()` of each file in `builtin/`. The build writes this function, so every
/// operator is referred to and survives static linking.
std::vector<Operator> declare_all();

}  // namespace restride::builtin
