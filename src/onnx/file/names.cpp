#include "onnx/file/names.hpp"

#include <map>
#include <unordered_set>

#include "graph/operands.hpp"
#include "onnx/file/origins.hpp"
#include "onnx/file/schema.hpp"
#include "onnx/file/wire.hpp"

namespace restride::onnx {
namespace {

std::string output_name(const GraphData& graph, const Body& body, size_t index) {
  if (&body == &graph.main) return graph.output_names[index];
  const BodyOrigin* origin = BodyOrigin::of(body);
  if (origin == nullptr) return graph.values[body.outputs[index]].name;
  return std::string(bytes_field(origin->outputs[index], ValueInfoProto::kName));
}

void name_outputs_of(GraphData& graph, Body& body, bool constants_may_be_outputs) {
  const bool is_main = &body == &graph.main;
  std::unordered_set<ValueId> fixed(body.inputs.begin(), body.inputs.end());
  fixed.insert(body.constants.begin(), body.constants.end());
  if (const BodyOrigin* origin = BodyOrigin::of(body))
    fixed.insert(origin->carried_values.begin(), origin->carried_values.end());
  std::unordered_set<ValueId> free;
  for (Node& node : body.nodes) {
    for (Body& inner : node.bodies) name_outputs_of(graph, inner, false);
    free.insert(node.outputs.begin(), node.outputs.end());
  }
  std::map<std::pair<ValueId, std::string>, ValueId> named;  // An output may be listed twice.
  // Those that have their name already go first, so that no other output takes it from them.
  for (const bool first : {true, false}) {
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const ValueId id = body.outputs[i];
      const std::string name = output_name(graph, body, i);
      const bool has_name = graph.values[id].name == name;
      if (has_name && fixed.contains(id)) continue;
      if (first && !has_name) continue;
      const auto [earlier, is_new] = named.try_emplace({id, name}, id);
      if (!is_new) {
        body.outputs[i] = earlier->second;
        continue;
      }
      const bool is_own =
          free.contains(id) || (is_main && constants_may_be_outputs && graph.values[id].constant);
      if (!is_own || fixed.contains(id)) {
        Node& identity = body.nodes.emplace_back();
        identity.name = name;
        set_kind(identity, "Identity");
        identity.inputs = {id};
        identity.outputs = {body.outputs[i] = graph.values.size()};
        graph.values.push_back({name, graph.values[id].type});
      }
      graph.values[body.outputs[i]].name = name;
      fixed.insert(earlier->second = body.outputs[i]);
    }
  }
}

class Namer {
 public:
  explicit Namer(GraphData& graph) : graph_(graph), placed_(graph.values.size()) {}

  void run() {
    std::vector<bool> used(graph_.values.size());
    for (const Node& node : graph_.main.nodes)
      for_each_use(node, [&](ValueId id) { used[id] = true; });
    for (const ValueId id : graph_.main.outputs) used[id] = true;
    place_constants(graph_.main);
    for (ValueId id = 0; id < used.size(); ++id) {
      if (used[id] && !placed_[id] && graph_.values[id].constant)
        graph_.main.constants.push_back(id);
    }
    name_body(graph_.main);
  }

 private:
  void place_constants(Body& body) {
    std::erase_if(body.constants, [&](ValueId id) { return !graph_.values[id].constant; });
    for (const ValueId id : body.constants) placed_[id] = true;
    for (Node& node : body.nodes) {
      for (Body& inner : node.bodies) place_constants(inner);
    }
  }

  void name_body(Body& body) {
    std::unordered_set<ValueId> own;
    const auto claim = [&](ValueId id, bool may_rename) {
      std::string& name = graph_.values[id].name;
      if (name.empty() || !own.insert(id).second) return;
      if (!may_rename && visible_.contains(name))
        fail(ErrorCode::kValue, "{:?} names two inputs or outputs, which ONNX does not allow",
             name);
      for (const std::string stem = name; !visible_.insert(name).second;)
        name = formatted("{}_{}", stem, ++renamed_);
    };
    const bool is_main = &body == &graph_.main;
    if (const BodyOrigin* origin = BodyOrigin::of(body)) {
      for (const ValueId id : origin->carried_values) claim(id, false);
    }
    for (const ValueId id : body.inputs) claim(id, !is_main);
    for (const ValueId id : body.outputs) claim(id, !is_main);
    for (const ValueId id : body.constants) claim(id, true);
    for (const Node& node : body.nodes) {
      for (const ValueId id : node.outputs) claim(id, true);
    }
    for (Node& node : body.nodes) {
      for (Body& inner : node.bodies) name_body(inner);
    }
    for (const ValueId id : own) visible_.erase(graph_.values[id].name);
  }

  GraphData& graph_;
  std::vector<bool> placed_;
  std::unordered_set<std::string> visible_;
  int64_t renamed_ = 0;
};

}  // namespace

void name_outputs(GraphData& graph, int64_t ir_version) {
  // Up to IR 3, an initializer is an input too.
  name_outputs_of(graph, graph.main, ir_version > 3);
}

void make_names_unique(GraphData& graph) { Namer(graph).run(); }

}  // namespace restride::onnx
