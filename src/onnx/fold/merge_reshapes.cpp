// A chain of nodes that keep the order of the elements becomes one, where possible with a constant
// argument. That is what lets a shape computation go while the batch stays dynamic.

#include <algorithm>

#include "onnx/fold/rewriter.hpp"

namespace restride::onnx {
namespace {

/// The axes of `longer` to drop, each of extent 1, to leave `shorter`.
std::optional<Ints> unit_axes_between(const Shape& longer, const Shape& shorter) {
  Ints axes;
  const int64_t* next = shorter.begin();
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && *next == longer[axis])
      ++next;
    else if (longer[axis] == 1)
      axes.push_back(axis);
    else
      return std::nullopt;
  }
  return next == shorter.end() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

}  // namespace

std::optional<ValueId> Rewriter::merge_reshapes(Node& node) {
  constexpr size_t kFurthestBack = 4;
  const ValueId output = node.outputs[0];
  SmallVector<ValueId, kFurthestBack> sources = {node.inputs[0]};  // The furthest comes first.
  while (sources.size() < kFurthestBack && reshaped_.contains(sources[0]))
    sources.insert(0, reshaped_.at(sources[0]));

  if (shape_of(output)) {
    for (const ValueId source : sources) {
      if (shape_of(source) == shape_of(output)) return source;
    }
    const bool is_settled = node.inputs.size() == 1 || graph_.values[node.inputs[1]].constant;
    const auto respell = [&](ValueId source) {
      return (source == sources.back() && is_settled) || spell_as_unit_axes(node, source) ||
             spell_as_constant_shape(node, source);
    };
    // Without the node before it, and then without its argument, is better than neither.
    const ValueId* found = std::ranges::find_if(sources, respell);
    if (found >= &sources.back() && !(found == &sources.back() && !is_settled)) {
      found = std::ranges::find_if(
          sources, [&](ValueId source) { return may_reshape_instead(node, source); });
      if (found != sources.end()) node.inputs[0] = *found;
    }
  }
  reshaped_[output] = node.inputs[0];
  return std::nullopt;
}

bool Rewriter::spell_as_unit_axes(Node& node, ValueId source) {
  if (!shape_of(source)) return false;
  const Shape& from = *shape_of(source);
  const Shape& to = *shape_of(node.outputs[0]);
  const bool adds = to.size() > from.size();
  const auto axes = adds ? unit_axes_between(to, from) : unit_axes_between(from, to);
  if (!axes) return false;
  const bool is_input = inference_.model().opset >= 13;
  node.inputs = {source};
  if (is_input) node.inputs.push_back(sharing_.integers(*axes, node));
  set_kind(node, adds ? "Unsqueeze" : "Squeeze", is_input ? "" : ints_attribute("axes", *axes));
  return true;
}

bool Rewriter::spell_as_constant_shape(Node& node, ValueId source) {
  const Shape from = shape_of(source).value_or(Shape());
  Shape shape = *shape_of(node.outputs[0]);
  if (std::ranges::count(shape, 0) > 0) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_symbol(shape[axis]))
      shape[axis] = axis < from.size() && from[axis] == shape[axis] ? 0 : -1;
  }
  if (std::ranges::count(shape, -1) > 1) return false;
  // Beside a copied extent, -1 fails on an empty batch. So it may stay there, but must not be new.
  const size_t open = std::ranges::find(shape, -1) - shape.begin();
  if (open < shape.size() && std::ranges::count(shape, 0) > 0) {
    const auto given = node.kind == "Reshape" ? Site(inference_, node).integers(1) : std::nullopt;
    if (!given || (*given)[open] != -1) return false;
  }
  node.inputs = {source, sharing_.integers(shape, node)};
  set_kind(node, "Reshape");
  return true;
}

/// With the argument that it has, in which an extent of 0 copies that of the input.
bool Rewriter::may_reshape_instead(const Node& node, ValueId source) {
  if (node.kind != "Reshape") return false;
  if (NodeOrigin::of(node).integer("allowzero", 0) != 0) return true;
  const Ints given = Site(inference_, node).integers(1).value();
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const auto vanishes_too = [&](ValueId id) {
      const auto& shape = shape_of(id);
      return shape && axis < shape->size() &&
             divide_extents((*shape)[axis], given[axis]) != kUnknown;
    };
    if (given[axis] == 0 || given[axis] == symbolic::kAnyInteger) return false;
    if (is_symbol(given[axis]) && !vanishes_too(source) &&
        (!shape_of(node.inputs[0]) || vanishes_too(node.inputs[0])))
      return false;
  }
  return true;
}

}  // namespace restride::onnx
