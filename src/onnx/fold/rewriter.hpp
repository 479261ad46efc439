#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "onnx/fold/sharing.hpp"
#include "onnx/meaning/inference.hpp"

namespace restride::onnx {

/// Rewrites one inferred node at a time, to read from further back or to need less. It never adds a
/// node, and those that it bypasses are pruned if nothing else reads them.
class Rewriter {
 public:
  Rewriter(Inference& inference, Sharing& sharing);

  /// ONNX Runtime's CPU kernels keep float16 results in float32 until two moves in a row round
  /// them, so one move more or less changes a model's results. Returns whether the node is such a
  /// move, which may have its argument folded, but must stay.
  bool keeps_rounding(Node& node);

  /// The readers of `from` will read `to`.
  void pass_uses(ValueId from, ValueId to);

  /// Returns the value that stands for the node's one result, where it does nothing.
  std::optional<ValueId> rewrite(Node& node);

  /// For a short list with symbols: takes it straight from a Shape, or joins it from its parts.
  void shorten_shape_computation(Node& node, const Ints& contents);

 private:
  template <class Detail>
  struct From {
    ValueId source;
    Detail detail;
  };

  const std::optional<Shape>& shape_of(ValueId id) const { return graph_.values[id].type.shape; }
  bool keeps_shape(const Node& node) const;

  std::optional<ValueId> merge_reshapes(Node& node);
  bool spell_as_unit_axes(Node& node, ValueId source);
  bool spell_as_constant_shape(Node& node, ValueId source);
  bool may_reshape_instead(const Node& node, ValueId source);

  std::optional<ValueId> merge_transposes(Node& node);
  std::optional<ValueId> merge_slices(Node& node);
  void spell_slice(Node& node, ValueId source, const std::vector<SliceBounds>& bounds);
  std::optional<ValueId> merge_concats(Node& node);
  void follow_zeros(Node& node);

  Inference& inference_;
  Sharing& sharing_;
  GraphData& graph_;
  std::vector<int64_t> uses_;  ///< When the round began.

  // How values were made.
  std::unordered_map<ValueId, ValueId> reshaped_;
  std::unordered_map<ValueId, From<Ints>> transposed_;
  std::unordered_map<ValueId, From<std::vector<SliceBounds>>> sliced_;
  std::unordered_map<ValueId, std::pair<size_t, SmallVector<ValueId, 2>>> joined_;
  std::unordered_set<ValueId> zeros_;
  std::unordered_set<ValueId> moved_halves_;  ///< Inputs, and what only moves have made of them.
};

}  // namespace restride::onnx
