#pragma once

#include "restride/graph/nodes.hpp"

namespace restride {

/// Drops the nodes and constants that no output needs.
void prune_in_place(GraphData& graph);

}  // namespace restride
