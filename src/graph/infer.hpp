#pragma once

#include <vector>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "restride/graph/nodes.hpp"

namespace restride {

/// The types of the results of a node with an operator, as far as the graph tells them.
std::vector<ValueType> infer_node(const GraphData& graph, const Node& node);

/// The node's attributes. `contents` gives the tensor of each value that holds one, or null where
/// it is not known, in which case there is no answer.
std::optional<std::vector<Attribute>> attributes_of(const Node& node,
                                                    FunctionRef<const Tensor*(ValueId)> contents);

/// Visits each value that the node uses, those in its subgraphs included.
void for_each_use(const Node& node, FunctionRef<void(ValueId)> visit);

/// Runs `body`, and puts the node's name before the message of any error.
template <class Function>
decltype(auto) in_name_of_node(const GraphData& graph, const std::string& node,
                               const Function& body) {
  try {
    return body();
  } catch (const Error& error) {
    if (graph.is_trace) throw;
    fail(error.code(), "node {:?}: {}", node, error.what());
  }
}

}  // namespace restride
