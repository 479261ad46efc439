#include <map>

#include "graph/infer.hpp"
#include "restride/graph/passes.hpp"

namespace restride {
namespace {

/// A fold may add this much: about what the nodes of a shape computation take in a file.
constexpr int64_t kFreeBytes = 4096;

class Folder {
 public:
  explicit Folder(GraphData graph) : graph_(std::move(graph)), uses_(graph_.values.size()) {
    for (const Node& node : graph_.main.nodes) for_each_use(node, [&](ValueId id) { ++uses_[id]; });
    for (const ValueId output : graph_.main.outputs) ++uses_[output];
  }

  Folded run() && {
    fold_body(graph_.main);
    return {prune(Graph(std::move(graph_))), std::move(outcomes_)};
  }

 private:
  void fold_body(Body& body) {
    std::vector<Node> left;
    for (Node& node : body.nodes) {
      for (Body& inner : node.bodies) fold_body(inner);
      std::string reason = in_name_of_node(graph_, node.name, [&] { return try_fold(node); });
      outcomes_.push_back({node.name, reason.empty(), std::move(reason)});
      if (!outcomes_.back().folded) left.push_back(std::move(node));
    }
    body.nodes = std::move(left);
  }

  /// Returns why the node was left, or nothing.
  std::string try_fold(const Node& node) {
    if (node.op == nullptr) return fmt::format("there is no kernel for {:?}", node.kind);
    // What has been folded so far may tell more about this node's results, or show it to be wrong.
    const std::vector<ValueType> types = infer_node(graph_, node);
    if (types.size() != node.outputs.size()) {
      fail(ErrorCode::kValue, "it has {} outputs, but gives {}", node.outputs.size(), types.size());
    }
    for (size_t i = 0; i < types.size(); ++i) graph_.values[node.outputs[i]].type = types[i];

    std::map<ValueId, int64_t> used;
    for_each_use(node, [&](ValueId id) { ++used[id]; });
    int64_t growth = 0;
    for (const auto& [id, count] : used) {
      const ValueInfo& value = graph_.values[id];
      if (!value.constant) return fmt::format("its input {:?} is not constant", value.name);
      if (uses_[id] == count) growth -= byte_size(value.constant->type());
    }
    for (size_t i = 0; i < types.size(); ++i) {
      const Shape shape = types[i].shape.value_or(Shape{kUnknown});
      if (!std::ranges::all_of(shape, is_known)) return "its shape depends on the graph's inputs";
      if (uses_[node.outputs[i]] > 0)
        growth = add_capped(growth, byte_size({types[i].dtype, shape}));
    }
    if (growth > kFreeBytes) return fmt::format("the graph would grow by {} bytes", growth);

    try {
      evaluate(node);
    } catch (const Error& error) {
      return error.what();  // Shapes were right, so this is a bad index or length, or no memory.
    }
    for (const auto& [id, count] : used) {
      if ((uses_[id] -= count) == 0) graph_.values[id].constant.reset();
    }
    return "";
  }

  void evaluate(const Node& node) {
    const auto contents = [&](ValueId id) { return graph_.values[id].constant.get(); };
    SmallVector<const Tensor*, 2> inputs;
    for (const ValueId id : node.inputs) inputs.push_back(contents(id));
    const auto attributes = attributes_of(node, contents).value_or(std::vector<Attribute>{});
    Tensors results = Call(*node.op, inputs, attributes).run();
    for (size_t i = 0; i < results.size(); ++i) {
      graph_.values[node.outputs[i]].constant =
          std::make_shared<const Tensor>(std::move(results[i]));
    }
  }

  static int64_t add_capped(int64_t a, int64_t b) {
    return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a;
  }

  GraphData graph_;
  std::vector<int64_t> uses_;
  std::vector<FoldOutcome> outcomes_;
};

}  // namespace

Folded fold(const Graph& graph) { return Folder(prune(graph).data()).run(); }

}  // namespace restride
