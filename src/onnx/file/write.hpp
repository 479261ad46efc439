#pragma once

#include <filesystem>
#include <string>

#include "onnx/file/origins.hpp"
#include "onnx/file/rope.hpp"
#include "restride/graph/graph.hpp"

namespace restride::onnx {

struct Encoded {
  Rope model;
  Rope data;
};

/// For a graph of ONNX nodes with unique names. Given a `location`, large tensors go to `data`.
Encoded encode(const GraphData& graph, const ModelFile& model, std::string_view location);

Saved write_files(const GraphData& graph, const ModelFile& model, const std::filesystem::path& path,
                  const SaveOptions& options);

}  // namespace restride::onnx
