#pragma once

#include <span>
#include <vector>

#include "onnx/file/origins.hpp"
#include "restride/graph/graph.hpp"

// A folded model as the library's operators, for a session. `Dialect` has the contracts.
namespace restride::onnx {

std::vector<size_t> steering_inputs(const GraphData& graph, const ModelFile& model);

Graph lower(GraphData graph, const ModelFile& model, std::span<const Tensor> feeds);

}  // namespace restride::onnx
