#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "restride/graph/nodes.hpp"

namespace restride::onnx {

/// Finds what the graph has made already. What a subgraph made is forgotten at its end.
class Sharing {
 public:
  explicit Sharing(GraphData& graph) : graph_(graph) {}

  void enter() { marks_.push_back(keys_.size()); }
  void leave();

  ValueId first_like(ValueId constant);
  /// A constant of int64, of rank 1 unless it is `scalar`. If it is new, it is named after `user`.
  ValueId integers(const Ints& values, const Node& user, bool scalar = false);

  /// The outputs of an earlier node that does the same. Without one, this node is remembered.
  std::span<const ValueId> earlier_outputs(const Node& node);

  /// For short tensors whose elements are all numbers or symbols.
  std::optional<ValueId> holder_of(const ValueType& type, const Ints& contents) const;
  void remember_contents(ValueId id, const Ints& contents);

  /// A Shape's result that holds `symbol`.
  std::optional<ValueId> shape_with(int64_t symbol) const;
  void remember_shape(ValueId id, const Ints& contents);

 private:
  void remember(std::string key, std::span<const ValueId> values);
  std::optional<ValueId> find(const std::string& key) const;
  std::optional<ValueId> equal_constant(ValueId id, int closeness);

  GraphData& graph_;
  std::unordered_map<std::string, SmallVector<ValueId, 1>> made_;
  std::vector<const std::string*> keys_;  ///< Of `made_`, oldest first.
  std::vector<size_t> marks_;

  struct Bucket {
    ValueId first;
    bool refined = false;
  };
  std::unordered_map<std::string, Bucket> constants_;
  std::unordered_map<ValueId, ValueId> first_like_;
};

}  // namespace restride::onnx
