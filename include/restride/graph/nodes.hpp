#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "restride/ops/operator.hpp"

// What a graph is made of, for passes to read and rewrite.
namespace restride {

/// A place in `GraphData::values`. Subgraphs share that table, so they capture by plain use.
using ValueId = size_t;

struct ValueType {
  DType dtype;
  std::optional<Shape> shape;  ///< Nothing where even the rank is unknown.
};

/// "float32 (batch, 3)", or "float32 (...)" where the rank is unknown.
std::string to_string(const ValueType& type);

struct ValueInfo {
  std::string name;
  ValueType type;
  std::shared_ptr<const Tensor> constant{};
  bool in_scope = true;  ///< False once the subgraph that defines it is complete.
};

struct Node;

/// Nodes in an order in which they can run.
struct Body {
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
  std::weak_ptr<const void> builder;  ///< The graph in which `Graph::body` made it.
};

struct NodeAttribute {
  Attribute fixed;
  std::optional<ValueId> source;  ///< If given, this value holds the attribute.
};

struct Node {
  std::string name;
  std::string kind;
  const Operator* op = nullptr;  ///< Null for a kind that the library does not know.
  SmallVector<ValueId, 2> inputs;
  SmallVector<ValueId, 1> outputs;
  std::vector<NodeAttribute> attributes;
  std::vector<Body> bodies;
  /// The form in which a loader found the node. Passes carry it along unread.
  std::shared_ptr<const void> origin;
};

struct GraphData {
  std::deque<ValueInfo> values{};
  Body main{};
  std::vector<std::string> output_names{};
  /// Subgraphs that are being built, innermost last.
  std::vector<Body> open_bodies{};
  /// The graph is a record of direct calls, whose errors name no node.
  bool is_trace = false;
};

}  // namespace restride
