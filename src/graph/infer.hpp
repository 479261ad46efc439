#pragma once

#include <optional>

#include "core/fail.hpp"
#include "core/function_ref.hpp"
#include "restride/graph/nodes.hpp"

namespace restride {

using ValueTypes = SmallVector<ValueType, 1>;
using Attributes = SmallVector<Attribute, 4>;

/// The types of the results of a node with an operator, as far as the graph tells them.
ValueTypes infer_node(const GraphData& graph, const Node& node);

/// Gives the tensor of a value that holds an attribute, or null where it is not known.
using Contents = FunctionRef<const Tensor*(ValueId)>;

// Nothing where a value that is needed is not known.
std::optional<Attribute> attribute_of(const Node& node, size_t index, Contents contents);
std::optional<Attributes> attributes_of(const Node& node, Contents contents);

/// The constant's tensor, or null where the value is none.
const Tensor* contents_of(const GraphData& graph, ValueId id);

/// Visits the node's inputs, and the values that hold its attributes.
void for_each_operand(const Node& node, FunctionRef<void(ValueId)> visit);

void prune_in_place(GraphData& graph);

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
