#pragma once

#include "restride/graph/nodes.hpp"

namespace restride {

using ValueTypes = SmallVector<ValueType, 1>;

/// The types of the results of a node with an operator, as far as the graph tells them.
ValueTypes infer_node(const GraphData& graph, const Node& node);

}  // namespace restride
