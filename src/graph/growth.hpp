#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "graph/dialect.hpp"

// Folds that could make a graph larger. They are judged by their types, before anything is
// computed.
namespace restride {

/// A fold may add this much: about what the nodes of a shape computation take in a file.
inline constexpr int64_t kFreeBytes = 4096;

// Both go by a node's first output.
using Candidates = std::unordered_map<ValueId, Evaluator>;
using Reasons = std::unordered_map<ValueId, std::string>;

/// The size of the node's results, whose shapes are known, or `INT64_MAX`.
int64_t result_bytes(const GraphData& graph, const Node& node);

/// Makes constants of the node's results. Throws where the evaluator does.
void make_constants(GraphData& graph, const Node& node, const Evaluator& evaluator, bool at_once);

/// Folds the candidates that do not make the pruned graph grow, and returns whether there were any.
bool fold_without_growth(GraphData& graph, const Candidates& candidates, Reasons& reasons);

}  // namespace restride
