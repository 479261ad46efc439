#include "graph/infer.hpp"
#include "graph/operands.hpp"

#include "graph/dialect.hpp"
#include "ops/signature.hpp"
#include "restride/graph/passes.hpp"
#include "restride/ops/functions.hpp"

namespace restride {

ValueTypes infer_node(const GraphData& graph, const Node& node) {
  const Operator& op = *node.op;
  const auto attributes = attributes_of(node, [&](ValueId id) { return contents_of(graph, id); });
  return in_name_of(op.name, [&] {
    check_input_count(op, node.inputs.size());
    SmallVector<TensorType, 2> types;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueType& type = graph.values[node.inputs[i]].type;
      check_input_type(op.input_spec(i), type.dtype);
      if (type.shape) types.emplace_result([&] { return TensorType{type.dtype, *type.shape}; });
    }
    ValueTypes results;
    if (attributes && types.size() == node.inputs.size()) {
      TensorTypes inferred;
      infer_results(op, {detail::addresses_of(types), *attributes}, inferred);
      for (const TensorType& type : inferred) {
        check_type(type);
        results.emplace_result([&] { return ValueType{type.dtype, type.shape}; });
      }
      return results;
    }

    for (size_t i = 0; i < node.attributes.size(); ++i) {
      const auto& [fixed, source] = node.attributes[i];
      source ? check_holder(op.attributes[i], graph.values[*source].type)
             : check_attribute(op.attributes[i], fixed);
    }
    if (op.many_results && node.outputs.empty()) {
      fail(ErrorCode::kValue,
           "the number of results is unknown: it needs a known rank and constant arguments");
    }
    results.resize(std::max<size_t>(node.outputs.size(), 1),
                   {graph.values[node.inputs[0]].type.dtype, std::nullopt});
    return results;
  });
}

Graph infer_types(const Graph& graph) {
  GraphData data = graph.data();
  if (data.dialect) data.dialect->infer_types(data);
  return Graph(std::move(data));
}

}  // namespace restride
