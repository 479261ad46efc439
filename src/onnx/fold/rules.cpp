#include "onnx/fold/rules.hpp"

#include <algorithm>

#include "onnx/fold/rewriter.hpp"

namespace restride::onnx {
namespace {

class Rules final : public FoldRules {
 public:
  Rules(GraphData& graph, const ModelFile& model)
      : graph_(graph),
        inference_(graph, model, Inference::Reading::kAllRuntimes),
        sharing_(graph),
        rewriter_(inference_, sharing_) {}

  void enter(const Body& body) override {
    inference_.enter(body);
    sharing_.enter();
    ++depth_;
  }

  void leave() override {
    sharing_.leave();
    --depth_;
  }

  Body* chosen_body(Node& node) override {
    if (node.kind != "If" || node.inputs.size() != 1 || inference_.meaning_of(node) == nullptr)
      return nullptr;
    const Ints* condition = inference_.contents(node.inputs[0]);
    if (condition == nullptr || condition->size() != 1 || !all_numbers(*condition)) return nullptr;
    const auto index =
        NodeOrigin::of(node).body_index((*condition)[0] != 0 ? "then_branch" : "else_branch");
    if (!index) return nullptr;
    Body& body = node.bodies[*index];
    const BodyOrigin* origin = BodyOrigin::of(body);
    const bool is_plain =
        body.inputs.empty() && (origin == nullptr || origin->carried_values.empty());
    // An output may need an Identity, which takes sequences and optionals only since opset 16.
    const auto is_tensor = [&](ValueId id) {
      return graph_.values[id].type.dtype != kUnknownDType;
    };
    if (inference_.model().opset < 16 && !std::ranges::all_of(body.outputs, is_tensor))
      return nullptr;
    return is_plain && body.outputs.size() == node.outputs.size() ? &body : nullptr;
  }

  Simplified simplify(Node& node) override {
    try {
      inference_.infer(node);
      Simplified simplified = simplify_inferred(node);
      for (size_t i = 0; i < simplified.replacements.size(); ++i)
        rewriter_.pass_uses(node.outputs[i], simplified.replacements[i]);
      return simplified;
    } catch (const Error& error) {
      // A branch may well be wrong for the shapes for which it is never taken.
      if (depth_ == 1 || error.code() == ErrorCode::kMemory) throw;
      inference_.forget(node);
      return {.obstacle = error.what(), .is_malformed = true};
    }
  }

  void skip(const Node& node) override { inference_.forget(node); }

  Evaluator evaluator(const Node& node) override { return inference_.evaluator(node); }

  ValueId first_like(ValueId constant) override { return sharing_.first_like(constant); }

 private:
  Simplified simplify_inferred(Node& node) {
    const Meaning* meaning = inference_.meaning_of(node);
    if (meaning == nullptr) return {.obstacle = why_unknown(node, inference_.model())};
    const ValueId output = node.outputs[0];
    if (graph_.values[output].constant) return {.replacements = {output}};
    if (rewriter_.keeps_rounding(node))
      return {.obstacle = "ONNX Runtime rounds float16 results by it"};
    if (const auto source = rewriter_.rewrite(node)) return {.replacements = {*source}};
    if (const auto holder = node.outputs.size() == 1 ? share_contents(node) : std::nullopt)
      return {.replacements = {*holder}};

    meaning = inference_.meaning_of(node);
    if (meaning->may_be_shared && node.bodies.empty()) {
      const auto earlier = sharing_.earlier_outputs(node);
      if (!earlier.empty()) return {.replacements = {earlier.begin(), earlier.end()}};
    }
    if (node.kind == "If") return {.obstacle = "its condition is not constant"};
    if (node.kind == "Shape" || node.kind == "Size") return {.obstacle = "that shape is not fixed"};
    if (meaning->lower != nullptr || meaning->compute != nullptr) return {};
    return {.obstacle = no_kernel_for(node)};
  }

  /// Returns a value that has the node's result already: a constant, or an earlier list of symbols.
  std::optional<ValueId> share_contents(Node& node) {
    const ValueId output = node.outputs[0];
    const Ints* contents = inference_.contents(output);
    if (contents == nullptr || std::ranges::count(*contents, symbolic::kAnyInteger) > 0)
      return std::nullopt;
    if (auto tensor = inference_.tensor_of_contents(output)) {
      graph_.values[output].constant = std::make_shared<const Constant>(std::move(*tensor));
      return output;
    }
    if (const auto holder = sharing_.holder_of(graph_.values[output].type, *contents))
      return holder;
    rewriter_.shorten_shape_computation(node, *contents);
    sharing_.remember_contents(output, *contents);
    if (node.kind == "Shape") sharing_.remember_shape(output, *contents);
    return std::nullopt;
  }

  GraphData& graph_;
  Inference inference_;
  Sharing sharing_;
  Rewriter rewriter_;
  int depth_ = 0;
};

}  // namespace

std::unique_ptr<FoldRules> make_fold_rules(GraphData& graph, const ModelFile& model) {
  return std::make_unique<Rules>(graph, model);
}

}  // namespace restride::onnx
