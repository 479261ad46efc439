// One call of a fused function, whose operators are recorded first and run afterwards.

#include <nanobind/stl/string.h>

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"
#include "traces.hpp"
#include "trees.hpp"

namespace restride::python {
namespace {

class FusedCall {
 public:
  FusedCall(const nb::tuple& arguments, const nb::dict& keywords, nb::handle out)
      : holder_(nb::inst_alloc(nb::type<Trace>())),
        trace_(*new (nb::inst_ptr<Trace>(holder_)) Trace),
        out_(out) {
    nb::inst_mark_ready(holder_);
    for (const nb::handle argument : arguments)
      arguments_.push_back(with_values(argument, &twins_));
    if (PyDict_GET_SIZE(keywords.ptr()) == 0) return;
    keywords_ = nb::dict();
    for (const auto [name, argument] : keywords) keywords_[name] = with_values(argument, &twins_);
  }

  bool builds_a_graph() const { return trace_.has_met_a_value(); }

  void record(nb::handle function) {
    try {
      result_ = Trace::record(holder_, function, arguments_, keywords_);
    } catch (const nb::python_error& error) {
      // A bad index in an earlier call would have come first.
      if (error.matches(PyExc_Exception)) run({}, nb::none(), true);
      throw;
    }
    if (!out_.is_none()) result_ = with_values(result_, nullptr);
    collect_leaves(result_, is_value, wanted_);
    refuse_escapes();
  }

  nb::object finish() {
    for (const Twin& twin : twins_) {
      if (twin.has_changed()) write_back(twin);
    }
    Objects arrays = run(wanted_, out_, !is_value(result_));
    size_t next = 0;
    return replace_leaves(result_, is_value, [&](nb::handle /*value*/) {
      if (next == arrays.size()) refuse_escaped_value();
      return std::move(arrays[next++]);
    });
  }

  std::string explain() const {
    std::string explanation;
    trace_.run(wanted_, out_, !is_value(result_), false, &explanation);
    return explanation;
  }

 private:
  nb::object with_values(nb::handle tree, Twins* twins) {
    return replace_leaves(
        tree, is_array, [&](nb::handle array) { return trace_.watch(array); }, twins);
  }

  void refuse_escapes() const {
    Objects in_twins;
    for (const Twin& twin : twins_) collect_leaves(twin.copy, is_value, in_twins);
    SmallVector<PyObject*, 8> held;
    for (const nb::object& value : in_twins) held.push_back(value.ptr());
    for (const nb::object& value : wanted_) held.push_back(value.ptr());
    for (const Trace::Watched& each : trace_.watched()) held.push_back(each.value.ptr());
    std::ranges::sort(held);
    const int64_t count = std::unique(held.begin(), held.end()) - held.begin();
    if (trace_.live_values() <= count) return;
    // A cycle of the function's own objects may be all that holds it.
    nb::module_::import_("gc").attr("collect")();
    if (trace_.live_values() > count) refuse_escaped_value();
  }

  /// Gives the caller's list or dict the changes that the function made to its copy.
  void write_back(const Twin& changed) const {
    std::unordered_map<PyObject*, nb::object> known;
    for (const auto& [array, value] : trace_.watched()) known[value.ptr()] = array;
    for (const Twin& twin : twins_) known[twin.copy.ptr()] = twin.original;
    Objects items = items_of(changed.copy);
    Objects values;
    for (const nb::object& item : items) {
      if (!known.contains(item.ptr())) collect_leaves(item, is_value, values);
    }
    Objects made;
    for (const nb::object& value : values) {
      if (known.try_emplace(value.ptr()).second) made.push_back(value);
    }
    const Objects arrays = run(made, nb::none(), true);
    for (size_t i = 0; i < made.size(); ++i) known[made[i].ptr()] = arrays[i];
    const auto look_up = [&](nb::handle object) { return known.at(object.ptr()); };
    for (nb::object& item : items)
      item = known.contains(item.ptr()) ? look_up(item) : replace_leaves(item, is_value, look_up);
    changed.refill_original(items);
  }

  Objects run(const Objects& wanted, nb::handle out, bool many) const {
    if (!trace_.needs_framework() && (out.is_none() || is_numpy_array(out)))
      return trace_.run(wanted, out, many, trace_.has_tensors() && out.is_none());
    Objects values = wanted;
    return objects_in(from_fused("run")(holder_, tuple_of(values), out, many));
  }

  nb::object holder_;
  Trace& trace_;
  nb::handle out_;
  SmallVector<nb::object, 8> arguments_;
  nb::object keywords_;  ///< Null where there are none.
  Twins twins_;          ///< Of the arguments' lists and dicts.
  nb::object result_;
  Objects wanted_;
};

nb::object call_fused(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords,
                      nb::handle out) {
  // Without `out`, it becomes part of the caller's chain.
  if (!out.is_none() || !Trace::current()) {
    FusedCall call(arguments, keywords, out);
    if (!call.builds_a_graph()) {
      call.record(function);
      return call.finish();
    }
    if (!out.is_none())
      fail(ErrorCode::kType, "fuse: out is for arrays, but these are values of a graph");
  }
  return checked(PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()));
}

std::string explain_fused(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords,
                          nb::handle out) {
  FusedCall call(arguments, keywords, out);
  if (call.builds_a_graph())
    fail(ErrorCode::kType, "explain: needs arrays, but got values of a graph");
  call.record(function);
  return call.explain();
}

}  // namespace

void define_fused_calls(nb::module_& module) {
  using namespace nb::literals;
  module.def("call_fused", call_fused, "function"_a, "args"_a, "kwargs"_a, "out"_a.none());
  module.def("explain_fused", explain_fused, "function"_a, "args"_a, "kwargs"_a, "out"_a.none());
}

}  // namespace restride::python
