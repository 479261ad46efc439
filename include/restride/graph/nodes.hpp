#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "restride/graph/constant.hpp"
#include "restride/ops/operator.hpp"

// What a graph is made of, for passes to read and rewrite.
namespace restride {

/// A place in `GraphData::values`. Subgraphs share that table, so they capture by plain use.
using ValueId = size_t;

/// Of a value that is no tensor, or of which a loaded model tells nothing.
inline constexpr DType kUnknownDType = DType::opaque(0, "?");

struct ValueType {
  DType dtype;
  std::optional<Shape> shape;  ///< Nothing where even the rank is unknown.
};

/// "float32 (batch, 3)", or "float32 (...)" where the rank is unknown.
std::string to_string(const ValueType& type);

struct ValueInfo {
  /// It holds the place of an optional input or output that a loaded node leaves out.
  bool is_absent() const { return name.empty(); }

  std::string name;
  ValueType type;
  std::shared_ptr<const Constant> constant{};
  std::shared_ptr<const Constant> default_value{};  ///< Of an input that needs no feed.
  bool in_scope = true;  ///< False once the subgraph that defines it is complete.
};

/// Of subgraphs. Passes recurse through them.
inline constexpr int kDeepestNesting = 64;

struct Node;
class Dialect;

/// Nodes in an order in which they can run.
struct Body {
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
  std::weak_ptr<const void> builder;  ///< The graph in which `Graph::body` made it.
  /// Those that a file declared here. Any other constant belongs to the main graph.
  std::vector<ValueId> constants;
  std::shared_ptr<const void> origin;  ///< As a node's.
};

struct NodeAttribute {
  Attribute fixed;
  std::optional<ValueId> source;  ///< If given, this value holds the attribute.
};

struct Node {
  std::string name;
  std::string kind;
  const Operator* op = nullptr;  ///< Null for a loaded node, or one of an unknown kind.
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
  /// Of a loaded model: what its nodes mean.
  std::shared_ptr<const Dialect> dialect{};
  /// Subgraphs that are being built, innermost last.
  std::vector<Body> open_bodies{};
  /// The graph is a record of direct calls, whose errors name no node.
  bool is_trace = false;
};

}  // namespace restride
