#pragma once

#include <string>
#include <vector>

#include "restride/graph/graph.hpp"

// Each pass returns a new graph and leaves the old one as it was.
namespace restride {

struct FoldOutcome {
  std::string node;
  bool folded = false;
  std::string reason;  ///< Why it was left.
};

struct Folded {
  Graph graph;
  std::vector<FoldOutcome> outcomes;
};

/// Replaces nodes whose inputs are constants by their results, also within subgraphs, and prunes.
/// Leaving a node never fails the pass; a malformed node does, by name.
Folded fold(const Graph& graph);

/// Drops the nodes and constants that no output depends on.
Graph prune(const Graph& graph);

}  // namespace restride
