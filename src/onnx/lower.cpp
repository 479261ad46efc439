// With the feeds' shapes known, every extent is a number. What decides a shape is computed while
// the graph is lowered, and so is any arithmetic on indices. All else becomes operators, which
// fuse.

#include "onnx/lower.hpp"

#include <algorithm>

#include "graph/growth.hpp"
#include "graph/operands.hpp"
#include "onnx/meaning/inference.hpp"

namespace restride::onnx {
namespace {

bool is_float_result(const GraphData& graph, const Node& node) {
  const DType type = graph.values[node.outputs[0]].type.dtype;
  return !type.is_integer() && type != kBool;
}

/// Marks the values that depend on some feed's elements, and not only on shapes.
std::vector<bool> fed_values(const GraphData& graph) {
  std::vector<bool> is_fed(graph.values.size());
  for (const ValueId id : graph.main.inputs) is_fed[id] = true;
  for (const Node& node : graph.main.nodes) {
    const bool reads = node.kind != "Shape" && node.kind != "Size" &&
                       std::ranges::any_of(node.inputs, [&](ValueId id) { return is_fed[id]; });
    for (const ValueId id : node.outputs) is_fed[id] = reads;
  }
  return is_fed;
}

/// Marks the values that are computed during lowering. Throws where a node cannot be run.
std::vector<bool> early_values(const GraphData& graph, const ModelFile& model) {
  const std::vector<bool> is_fed = fed_values(graph);
  std::vector<bool> is_data(graph.values.size());
  std::vector<bool> is_early(graph.values.size());
  for (const ValueId id : graph.main.outputs) is_data[id] = true;
  std::string refusal;  // Of the first such node, which the walk meets last.
  for (auto node = graph.main.nodes.rbegin(); node != graph.main.nodes.rend(); ++node) {
    const auto any_output = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node->outputs, [&](ValueId id) { return marks[id]; });
    };
    const Meaning* meaning = Meanings::find(node->kind, model);
    const bool moves = meaning != nullptr && meaning->lower != nullptr;
    const bool steers =
        meaning != nullptr && meaning->compute != nullptr &&
        (!any_output(is_data) || (!any_output(is_fed) && !is_float_result(graph, *node)));
    if (meaning != nullptr && meaning->is_inferred && node->kind != "Constant") continue;
    if (!moves && !steers) {
      refusal = formatted("node {:?} is a {:?}, which cannot be run", node->name, node->kind);
      if (meaning == nullptr && Meanings::find(node->kind) != nullptr)
        refusal += ": " + why_unknown(*node, model);
      continue;
    }
    if (steers) is_early[node->outputs[0]] = true;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId id = node->inputs[i];
      if (any_output(is_early) || i >= meaning->operands) is_early[id] = true;
      if (any_output(is_data) &&
          (meaning->operands == Meaning::kAll || (i == 0 && meaning->operands > 0)))
        is_data[id] = true;
    }
  }
  if (!refusal.empty()) fail(ErrorCode::kValue, "Session: {}", refusal);
  return is_early;
}

class Lowering {
 public:
  Lowering(GraphData& source, const ModelFile& model, std::span<const Tensor> feeds)
      : source_(source), is_early_(early_values(source, model)), values_(source.values.size()) {
    for (size_t i = 0; i < feeds.size(); ++i) {
      const ValueId id = source.main.inputs[i];
      ValueInfo& input = source.values[id];
      input.type.shape = feeds[i].shape();
      largest_early_ += 8 * std::min(feeds[i].size(), int64_t{1} << 40);
      values_[id] = target_.input(input.name, input.type.dtype, input.type.shape);
      if (is_early_[id]) input.constant = std::make_shared<const Constant>(feeds[i]);
    }
    Inference inference(source, model, Inference::Reading::kSpecification);
    for (const Node& node : source.main.nodes)
      in_name_of_node(source, node.name, [&] { add(node, inference); });
    for (const ValueId id : source.main.outputs) outputs_.push_back(value_of(id).id());
  }

  Graph result() const {
    GraphData data = target_.data();
    data.is_trace = false;
    data.main.outputs = outputs_;
    return Graph(std::move(data));
  }

 private:
  const Value& value_of(ValueId id) {
    const ValueInfo& value = source_.values[id];
    if (values_[id]) return *values_[id];
    if (!value.constant)
      fail(ErrorCode::kValue, "{:?} is sparse or annotated, and cannot be read", value.name);
    return values_[id].emplace(target_.reference(value.constant->held(), value.name));
  }

  void add(const Node& node, Inference& inference) {
    inference.infer(node);
    const Meaning& meaning = *inference.meaning_of(node);
    for (const ValueId id : node.outputs) {
      const auto& shape = source_.values[id].type.shape;
      if (!shape || !all_numbers(*shape))
        fail(ErrorCode::kValue, "{}: its arguments give it no shape", node.kind);
    }
    if (meaning.is_inferred) {
      source_.values[node.outputs[0]].constant =
          std::make_shared<const Constant>(inference.tensor_of_contents(node.outputs[0]).value());
      return;
    }
    if (std::ranges::any_of(node.outputs, [&](ValueId id) { return is_early_[id]; })) {
      if (const int64_t bytes = result_bytes(source_, node); bytes > largest_early_)
        fail(ErrorCode::kValue,
             "it would compute {} bytes of shapes or indices, but the limit for these feeds is {}",
             bytes, largest_early_);
      return make_constants(source_, node, inference.evaluator(node), /*at_once=*/true);
    }
    std::vector<Value> operands;
    for (size_t i = 0; i < std::min(meaning.operands, node.inputs.size()); ++i)
      operands.push_back(value_of(node.inputs[i]));
    const Values results =
        meaning.lower(Site(inference, node)).add_to(target_, operands, node.name);
    for (size_t i = 0; i < results.size(); ++i) values_[node.outputs[i]] = results[i];
  }

  GraphData& source_;
  std::vector<bool> is_early_;
  int64_t largest_early_ = kLargestPassingValue;  ///< And an index for each element that is fed.
  /// A trace while it is built, so that an error names the model's node just once.
  Graph target_{GraphData{.is_trace = true}};
  std::vector<std::optional<Value>> values_;
  std::vector<ValueId> outputs_;
};

}  // namespace

std::vector<size_t> steering_inputs(const GraphData& graph, const ModelFile& model) {
  const std::vector<bool> is_early = early_values(graph, model);
  for (const auto* ids : {&graph.main.inputs, &graph.main.outputs}) {
    for (const ValueId id : *ids) {
      const ValueInfo& value = graph.values[id];
      if (value.type.dtype.width == 0)
        fail(ErrorCode::kType, "Session: {:?} has type {}, but must be a tensor of whole bytes",
             value.name, value.type.dtype.name());
    }
  }
  std::vector<size_t> positions;
  for (size_t i = 0; i < graph.main.inputs.size(); ++i) {
    if (is_early[graph.main.inputs[i]]) positions.push_back(i);
  }
  return positions;
}

Graph lower(GraphData graph, const ModelFile& model, std::span<const Tensor> feeds) {
  return Lowering(graph, model, feeds).result();
}

}  // namespace restride::onnx
