#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "attributes.hpp"
#include "graph/infer.hpp"
#include "graph/program.hpp"
#include "graphs.hpp"
#include "ops/signature.hpp"
#include "tensors.hpp"

namespace restride::python {
namespace {

nb::object python_value_of(const Attribute& attribute, const AttributeSpec& spec) {
  if (attribute.is_element()) return array_from(attribute.as_element()).attr("item")();
  if (!attribute.is_list() && !attribute.is_int()) return to_python(attribute);
  nb::list items;
  const auto numbers = attribute.as_ints();
  if (spec.kind == AttributeSpec::Kind::kPairs && numbers.size() > 2) {
    for (size_t i = 0; i < numbers.size(); i += 2)
      items.append(nb::make_tuple(numbers[i], numbers[i + 1]));
    return items;
  }
  for (const int64_t item : numbers)
    item == kOpenEnd ? items.append(nb::none()) : items.append(item);
  return attribute.is_int() ? nb::object(items[0]) : nb::object(items);
}

/// One call of a fused function. Its arrays are constants, read where they lie.
class Trace {
 public:
  Trace() : graph_(GraphData{.is_trace = true}) {}

  Value watch(nb::handle array) {
    const InputSpec spec{"fuse: an argument"};
    return graph_.reference(shared_view_of(as_input_array(array, spec), spec.name));
  }

  /// For an array that cannot be read. The trace is then replayed, and never run.
  Value stand_in(nb::handle dtype, nb::handle shape) {
    const std::string name = formatted("argument_{}", graph_.data().values.size());
    return graph_.input(name, dtype_from(dtype, name), shape_from(shape, name));
  }

  int64_t live_values() const { return graph_.other_holders(); }

  size_t node_count() const { return graph_.data().main.nodes.size(); }

  nb::list nodes() const {
    nb::list nodes;
    for (const Node& node : graph_.data().main.nodes) {
      nb::list attributes;
      for (const auto& [fixed, source] : node.attributes)
        attributes.append(source ? nb::cast(graph_.values_of({&*source, 1})[0])
                                 : python_value_of(fixed, node.op->attributes[attributes.size()]));
      nodes.append(nb::make_tuple(node.kind, graph_.values_of(node.inputs), attributes,
                                  graph_.values_of(node.outputs)));
    }
    return nodes;
  }

  nb::object contents(const Value& value) const {
    const Tensor* tensor = contents_of(graph_.data(), id_of(value));
    return tensor != nullptr ? array_from(*tensor) : nb::none();
  }

  /// `out` is None or has an array for each of `wanted`.
  nb::object run(const std::vector<Value>& wanted, nb::handle out, bool many, bool as_tensors,
                 std::string* explanation) const {
    if (!graph_.data().main.inputs.empty())
      fail(ErrorCode::kType, "fuse: these arrays go through their library's operators, one by one");
    Recipe recipe{graph_, {}};
    for (const Value& value : wanted) recipe.wanted.push_back(id_of(value));
    const Program program(std::move(recipe), {});
    Objects arrays;
    Tensors views;
    in_name_of("fuse", [&] {
      arrays =
          out.is_none() ? new_results(program.result_types(), as_tensors) : out_arrays(out, many);
      views = views_of(arrays);
      if (!out.is_none()) check_out(views, program.result_types(), many);
    });
    {
      const TorchThreads threads(as_tensors || (!arrays.empty() && is_tensor(arrays[0])));
      const LargeWork work(program.bytes());
      out.is_none() ? program.fill({}, views, explanation)
                    : program.run_into({}, views, explanation);
    }
    return tuple_of(arrays);
  }

 private:
  ValueId id_of(const Value& value) const {
    if (!graph_.holds(value))
      fail(ErrorCode::kValue, "fuse: the result {:?} belongs to another graph", value.name());
    return value.id();
  }

  static Objects new_results(const TensorTypes& types, bool as_tensors) {
    Objects results;
    if (as_tensors) {
      add_new_tensors(results, types, nb::handle());
      return results;
    }
    Objects dtypes;
    for (const TensorType& type : types) dtypes.push_back(numpy_dtype_for(type.dtype));
    add_new_arrays(results, types, dtypes);
    return results;
  }

  Graph graph_;
};

}  // namespace

void define_traces(nb::module_& module) {
  using namespace nb::literals;
  using Wanted = const std::vector<Value>&;
  nb::class_<Trace>(module, "Trace")
      .def(nb::init<>())
      .def("watch", &Trace::watch)
      .def("stand_in", &Trace::stand_in)
      .def("live_values", &Trace::live_values)
      .def("node_count", &Trace::node_count)
      .def("nodes", &Trace::nodes)
      .def("contents", &Trace::contents)
      .def(
          "run",
          [](const Trace& self, Wanted wanted, nb::handle out, bool many, bool as_tensors) {
            return self.run(wanted, out, many, as_tensors, nullptr);
          },
          "wanted"_a, "out"_a.none(), "many"_a, "as_tensors"_a)
      .def(
          "explain",
          [](const Trace& self, Wanted wanted, nb::handle out, bool many) {
            std::string explanation;
            self.run(wanted, out, many, false, &explanation);
            return explanation;
          },
          "wanted"_a, "out"_a.none(), "many"_a);
}

}  // namespace restride::python
