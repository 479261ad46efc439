#pragma once

#include "onnx/file/origins.hpp"

namespace restride::onnx {

/// What a graph that was built in memory is saved into.
const ModelFile& new_model();

/// Rewrites each node that no loader made as standard ONNX nodes of the model's opset.
void export_nodes(GraphData& graph, const ModelFile& model);

}  // namespace restride::onnx
