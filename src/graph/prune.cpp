#include <algorithm>

#include "graph/infer.hpp"
#include "restride/graph/passes.hpp"

namespace restride {
namespace {

void prune_body(Body& body, std::vector<bool>& used) {
  for (const ValueId output : body.outputs) used[output] = true;
  std::vector<Node> kept;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return used[id]; })) continue;
    for (Body& inner : node->bodies) prune_body(inner, used);
    for_each_use(*node, [&](ValueId id) { used[id] = true; });
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  body.nodes = std::move(kept);
}

}  // namespace

Graph prune(const Graph& graph) {
  GraphData data = graph.data();
  std::vector<bool> used(data.values.size());
  prune_body(data.main, used);
  for (ValueId id = 0; id < used.size(); ++id) {
    if (!used[id]) data.values[id].constant.reset();
  }
  return Graph(std::move(data));
}

}  // namespace restride
