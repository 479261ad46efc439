// Running graphs: sessions, and the traces of fused functions.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "attributes.hpp"
#include "graph/program.hpp"
#include "graphs.hpp"
#include "ops/signature.hpp"
#include "restride/graph/session.hpp"

namespace restride::python {
namespace {

Objects run_into_new_arrays(const Program& program, std::span<const Tensor> feeds,
                            std::span<const nb::object> dtypes, std::string* explanation) {
  Objects arrays;
  add_new_arrays(arrays, program.result_types(), dtypes);
  const Tensors results = views_of(arrays);
  const LargeWork work(program.bytes());
  program.fill(feeds, results, explanation);
  return arrays;
}

Objects dtypes_of(const Graph& graph, const std::vector<ValueId>& ids) {
  Objects dtypes;
  for (const ValueId id : ids)
    dtypes.push_back(numpy_dtype_for(graph.data().values[id].type.dtype));
  return dtypes;
}

/// A session, with the Python objects that each run needs made once.
class ArraySession {
 public:
  ArraySession(const Graph& graph, bool fuse)
      : session_(graph, fuse),
        dtypes_(dtypes_of(session_.graph(), session_.graph().data().main.outputs)) {
    for (const ValueId id : graph.data().main.inputs) {
      const std::string& name = graph.data().values[id].name;
      input_names_.push_back(text_of(name));
      defaults_.push_back(graph.data().values[id].default_value);
      inputs_.push_back({formatted("run: the feed {:?}", name)});
    }
    for (const std::string& name : graph.data().output_names)
      output_names_.push_back(text_of(name));
  }

  const Session& session() const { return session_; }

  nb::dict run(nb::handle feeds, std::string* explanation = nullptr) const {
    const nb::handle make_dict = reinterpret_cast<PyObject*>(&PyDict_Type);
    const auto given =
        nb::borrow<nb::dict>(PyDict_Check(feeds.ptr()) ? nb::borrow(feeds) : make_dict(feeds));
    Objects arrays;
    size_t found = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      PyObject* feed = PyDict_GetItem(given.ptr(), input_names_[i].ptr());
      if (feed == nullptr && !defaults_[i]) refuse_names(given);
      arrays.push_back(feed != nullptr ? as_input_array(feed, inputs_[i]) : nb::object());
      found += feed != nullptr ? 1 : 0;
    }
    if (given.size() != found) refuse_names(given);
    SmallVector<Tensor, 4> views;
    for (size_t i = 0; i < arrays.size(); ++i)
      views.emplace_result(
          [&] { return arrays[i] ? view_of(arrays[i], inputs_[i].name) : defaults_[i]->held(); });

    const Objects results = run_into_new_arrays(*session_.plan(views), views, dtypes_, explanation);
    nb::dict named;
    for (size_t i = 0; i < results.size(); ++i) named[output_names_[i]] = results[i];
    return named;
  }

 private:
  [[noreturn]] void refuse_names(const nb::dict& given) const {
    std::vector<std::string> names;
    for (const auto [name, feed] : given) names.emplace_back(nb::str(name).c_str());
    session_.check_names({names.begin(), names.end()});
    fail(ErrorCode::kType, "run: the names of the feeds must be strings");
  }

  Session session_;
  Objects dtypes_;
  Objects input_names_;
  Objects output_names_;
  std::vector<InputSpec> inputs_;
  std::vector<std::shared_ptr<const Constant>> defaults_;
};

/// One call of a fused function. Its arrays are constants, read where they lie.
class Trace {
 public:
  Trace() : graph_(GraphData{.is_trace = true}) {}

  Value watch(nb::handle array) {
    const InputSpec spec{"fuse: an argument"};
    return graph_.reference(shared_view_of(as_input_array(array, spec), spec.name));
  }

  int64_t live_values() const { return graph_.other_holders(); }

  /// `out` is None or has an array for each of `wanted`.
  nb::object run(const std::vector<Value>& wanted, nb::handle out, bool many,
                 std::string* explanation) const {
    Recipe recipe{graph_, {}};
    for (const Value& value : wanted) {
      if (!graph_.holds(value))
        fail(ErrorCode::kValue, "fuse: the result {:?} belongs to another graph", value.name());
      recipe.wanted.push_back(value.id());
    }
    if (out.is_none()) {
      const Objects dtypes = dtypes_of(graph_, recipe.wanted);
      Objects arrays = run_into_new_arrays(Program(std::move(recipe), {}), {}, dtypes, explanation);
      return tuple_of(arrays);
    }
    const Program program(std::move(recipe), {});
    Objects arrays;
    Tensors views;
    in_name_of("fuse", [&] {
      arrays = out_arrays(out, many);
      views = views_of(arrays);
      check_out(views, program.result_types(), many);
    });
    {
      const LargeWork work(program.bytes());
      program.run_into({}, views, explanation);
    }
    return tuple_of(arrays);
  }

 private:
  Graph graph_;
};

}  // namespace

void define_sessions(nb::module_& module) {
  nb::class_<ArraySession>(module, "Session")
      .def(nb::init<const Graph&, bool>(), nb::arg("graph"), nb::kw_only(), nb::arg("fuse") = true)
      .def(
          "run", [](const ArraySession& self, nb::handle feeds) { return self.run(feeds); },
          nb::arg("feeds"))
      .def(
          "explain",
          [](const ArraySession& self, nb::handle feeds) {
            std::string explanation;
            self.run(feeds, &explanation);
            return explanation;
          },
          nb::arg("feeds"))
      .def_prop_ro("graph",
                   [](const ArraySession& self) { return Graph(self.session().graph().data()); })
      .def_prop_ro("cached_plans",
                   [](const ArraySession& self) { return self.session().cached_plans(); });

  nb::class_<Trace>(module, "Trace")
      .def(nb::init<>())
      .def("watch", &Trace::watch)
      .def("live_values", &Trace::live_values)
      .def(
          "run",
          [](const Trace& self, const std::vector<Value>& wanted, nb::handle out, bool many) {
            return self.run(wanted, out, many, nullptr);
          },
          nb::arg("wanted"), nb::arg("out").none(), nb::arg("many"))
      .def(
          "explain",
          [](const Trace& self, const std::vector<Value>& wanted, nb::handle out, bool many) {
            std::string explanation;
            self.run(wanted, out, many, &explanation);
            return explanation;
          },
          nb::arg("wanted"), nb::arg("out").none(), nb::arg("many"));
}

}  // namespace restride::python
