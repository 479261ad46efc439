// Any bytes as a model: loading, showing, folding, saving and running give results or an `Error`,
// and what was saved loads again.

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "graph/program.hpp"
#include "restride/restride.hpp"

namespace {

using namespace restride;
namespace fs = std::filesystem;

struct Folder {
  Folder() {
    fs::create_directories(path);
    std::ofstream(path / "weights.bin") << std::string(8192, '\1');
  }
  ~Folder() { fs::remove_all(path); }

  const fs::path path = fs::temp_directory_path() / ("restride-fuzz-" + std::to_string(getpid()));
};

void run_if_small(const Graph& graph) {
  constexpr int64_t kMostBytes = 1 << 20;
  const Session session(graph);
  std::vector<Tensor> feeds;
  for (const Value& input : session.graph().inputs()) {
    TensorType type{input.type().dtype, input.type().shape.value_or(Shape{2})};
    for (int64_t& extent : type.shape) extent = is_known(extent) ? extent : 2;
    if (byte_size(type) > kMostBytes) return;
    std::memset(feeds.emplace_back(type).mutable_data(), 0, byte_size(type));
  }
  const auto program = session.plan(feeds);
  if (program->bytes() <= kMostBytes) program->run(feeds);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Folder folder;
  const fs::path source = folder.path / "in.onnx";
  const fs::path target = folder.path / "out.onnx";
  std::ofstream(source, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  std::optional<Graph> folded;
  try {
    const Graph graph = Graph::load(source);
    size % 2 == 0 ? infer_types(graph).to_text() : graph.to_dot();
    folded = fold(graph, {.freeze_initializers = size % 3 == 0}).graph;
    folded->save(target, {.external_data = false});
  } catch (const Error&) {
    return 0;
  }
  Graph::load(target);
  try {
    run_if_small(*folded);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
