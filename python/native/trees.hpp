#pragma once

#include "core/function_ref.hpp"
#include "objects.hpp"

// Nested tuples, lists and dicts, of any subclass, such as a fused function takes and returns.
namespace restride::python {

/// A list or dict in which leaves were replaced.
struct Twin {
  /// Whether `copy` has changed since it was made.
  bool has_changed() const;
  /// Gives `original` the keys of `copy`, and these items.
  void refill_original(const Objects& items) const;

  nb::object original;
  nb::object copy;
  Objects first_contents;
};

using Twins = SmallVector<Twin, 1>;
using IsLeaf = bool (*)(nb::handle);

/// The items of a tuple or a list, or the values of a dict.
Objects items_of(nb::handle container);

/// Changes the leaves, in order. A container without any stays itself.
nb::object replace_leaves(nb::handle tree, IsLeaf is_leaf,
                          FunctionRef<nb::object(nb::handle)> change, Twins* twins = nullptr);

void collect_leaves(nb::handle tree, IsLeaf is_leaf, Objects& leaves);

}  // namespace restride::python
