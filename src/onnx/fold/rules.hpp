#pragma once

#include <memory>

#include "graph/dialect.hpp"
#include "onnx/file/origins.hpp"

namespace restride::onnx {

std::unique_ptr<FoldRules> make_fold_rules(GraphData& graph, const ModelFile& model);

}  // namespace restride::onnx
