#pragma once

#include <unordered_map>
#include <vector>

#include "graphs.hpp"

namespace restride::python {

/// The operators that one call of a fused function has recorded. Its arrays are constants of a
/// graph, and are read where they lie.
class Trace {
 public:
  struct Watched {
    nb::object array;
    nb::object value;
  };

  /// That of the innermost fused function that is running, or else null.
  static nb::object current();
  /// Calls `function`, with `trace` as the current one.
  static nb::object record(nb::handle trace, nb::handle function,
                           std::span<const nb::object> arguments, nb::handle keywords);

  /// The value that stands for any library's array. A value stays as it is.
  nb::object watch(nb::handle array);
  std::span<const Watched> watched() const { return watched_; }
  /// Whether `watch` was given a value.
  bool has_met_a_value() const { return has_met_a_value_; }
  /// Whether only the module of an array's library can tell how to run it.
  bool needs_framework() const { return needs_framework_; }
  bool has_tensors() const { return has_tensors_; }

  Value refer_to(nb::handle array);
  /// For an array that cannot be read. The trace is then replayed, and never run.
  Value stand_in(nb::handle dtype, nb::handle shape);
  bool has_stand_ins() const { return !graph_.data().main.inputs.empty(); }

  int64_t live_values() const { return graph_.other_holders(); }

  /// Gives PyTorch's present mode to the nodes that have none yet.
  void note_gradient_mode();
  const std::vector<bool>& gradient_modes() const { return gradient_modes_; }

  nb::list nodes() const;
  nb::object contents(const Value& value) const;

  /// `out` is None or has an array for each of the values that are `wanted`.
  Objects run(const Objects& wanted, nb::handle out, bool many, bool as_tensors,
              std::string* explanation = nullptr) const;

  nb::object on_gpu = nb::none();  ///< One of the watched arrays that are on a GPU.

 private:
  /// Beyond this many, arrays are found through `places_`.
  static constexpr size_t kMostSearched = 8;

  const Watched* find(nb::handle array) const;
  nb::object new_value_for(nb::handle array);
  ValueId id_of(const Value& value) const;

  Graph graph_ = Graph::trace();
  SmallVector<Watched, 4> watched_;
  std::unordered_map<PyObject*, size_t> places_;
  std::vector<bool> gradient_modes_;
  bool has_met_a_value_ = false;
  bool needs_framework_ = false;
  bool has_tensors_ = false;
};

/// For another library's array that a fused function uses, but was not given.
Value watch_captured(nb::handle array);

/// Follows each node that is added, since PyTorch's gradient mode may have changed.
void note_gradient_mode();

/// A function of `_frameworks/fused.py`.
nb::object from_fused(const char* name);

[[noreturn]] void refuse_escaped_value();

}  // namespace restride::python
