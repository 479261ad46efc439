#pragma once

#include <string_view>
#include <vector>

#include "restride/ops/operator.hpp"

// Operators by name. Every function may be called from any thread, and an operator lives until the
// process ends.
namespace restride {

/// Throws where there is none, listing those that there are.
const Operator& find_operator(std::string_view name);

/// All of them, by name.
std::vector<const Operator*> operators();

/// Throws where the name is taken or the declaration is incomplete.
const Operator& register_operator(Operator declaration);

}  // namespace restride
