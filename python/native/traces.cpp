#include "traces.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "attributes.hpp"
#include "graph/operands.hpp"
#include "graph/traced_program.hpp"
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

/// A context variable, which is never released.
PyObject* current_trace = nullptr;

/// One of the watched tensors that has the element type of all of `types`, or else null.
nb::handle tensor_like(std::span<const Trace::Watched> watched, const TensorTypes& types) {
  for (const auto& [array, value] : watched) {
    const DType dtype = value_of(value).type().dtype;
    const auto has_it = [&](const TensorType& type) { return type.dtype == dtype; };
    if (is_tensor(array) && std::ranges::all_of(types, has_it)) return array;
  }
  return {};
}

Objects new_arrays(const TensorTypes& types) {
  Objects dtypes;
  for (const TensorType& type : types) dtypes.push_back(numpy_dtype_for(type.dtype));
  Objects arrays;
  add_new_arrays(arrays, types, dtypes);
  return arrays;
}

}  // namespace

nb::object from_fused(const char* name) {
  return nb::module_::import_("restride._frameworks.fused").attr(name);
}

void refuse_escaped_value() {
  fail(ErrorCode::kType,
       "fuse: a value was kept where it cannot become an array. Return it, alone or in a tuple, "
       "list or dict, or store it in an argument's list or dict that already holds an array.");
}

Value watch_captured(nb::handle array) {
  const nb::object trace = Trace::current();
  if (!trace) refuse_escaped_value();
  return value_of(nb::inst_ptr<Trace>(trace)->watch(array));
}

void note_gradient_mode() {
  if (!knows_torch()) return;
  if (const nb::object trace = Trace::current()) nb::inst_ptr<Trace>(trace)->note_gradient_mode();
}

nb::object Trace::current() {
  PyObject* trace = nullptr;
  if (PyContextVar_Get(current_trace, nullptr, &trace) != 0) throw nb::python_error();
  return nb::steal(trace);
}

nb::object Trace::record(nb::handle trace, nb::handle function,
                         std::span<const nb::object> arguments, nb::handle keywords) {
  SmallVector<PyObject*, 8> pointers;
  for (const nb::object& argument : arguments) pointers.push_back(argument.ptr());
  const nb::object token = checked(PyContextVar_Set(current_trace, trace.ptr()));
  PyObject* result =
      PyObject_VectorcallDict(function.ptr(), pointers.data(), pointers.size(), keywords.ptr());
  {
    const nb::error_scope kept;
    PyContextVar_Reset(current_trace, token.ptr());
  }
  return checked(result);
}

const Trace::Watched* Trace::find(nb::handle array) const {
  for (const Watched& each : watched().first(std::min(watched_.size(), kMostSearched))) {
    if (each.array.is(array)) return &each;
  }
  const auto place = places_.find(array.ptr());
  return place != places_.end() ? &watched_[place->second] : nullptr;
}

nb::object Trace::new_value_for(nb::handle array) {
  if (is_numpy_array(array)) return to_python(refer_to(array));
  if (is_constant_tensor(array)) {
    has_tensors_ = true;
    return to_python(refer_to(array));
  }
  needs_framework_ = true;
  return from_fused("watch")(nb::find(this), array);
}

nb::object Trace::watch(nb::handle array) {
  if (is_value(array)) {
    has_met_a_value_ = true;
    return nb::borrow(array);
  }
  if (const Watched* known = find(array)) return known->value;
  nb::object value = new_value_for(array);
  if (watched_.size() >= kMostSearched) places_.emplace(array.ptr(), watched_.size());
  watched_.push_back({nb::borrow(array), value});
  return value;
}

Value Trace::refer_to(nb::handle array) {
  static const InputSpec spec{"fuse: an argument"};
  return graph_.reference(shared_view_of(as_input_array(array, spec), spec.name));
}

Value Trace::stand_in(nb::handle dtype, nb::handle shape) {
  const std::string name = formatted("argument_{}", graph_.data().values.size());
  return graph_.input(name, dtype_from(dtype, name), shape_from(shape, name));
}

void Trace::note_gradient_mode() {
  // Until then, no node has read a tensor that could have a gradient.
  if (needs_framework_) gradient_modes_.resize(graph_.data().main.nodes.size(), is_grad_enabled());
}

nb::list Trace::nodes() const {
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

nb::object Trace::contents(const Value& value) const {
  const Tensor* tensor = contents_of(graph_.data(), id_of(value));
  return tensor != nullptr ? array_from(*tensor) : nb::none();
}

Objects Trace::run(const Objects& wanted, nb::handle out, bool many, bool as_tensors,
                   std::string* explanation) const {
  if (has_stand_ins())
    fail(ErrorCode::kType, "fuse: these arrays go through their library's operators, one by one");
  SmallVector<ValueId, 2> ids;
  for (const nb::object& value : wanted) {
    if (!is_value(value)) fail(ErrorCode::kType, "fuse: only values can be run");
    ids.push_back(id_of(value_of(value)));
  }
  const TracedProgram traced(graph_, ids);
  const TensorTypes& types = traced.program().result_types();
  Objects arrays;
  const Tensors views = in_name_of("fuse", [&] {
    if (out.is_none() && as_tensors) {
      add_new_tensors(arrays, types, tensor_like(watched_, types));
    } else {
      arrays = out.is_none() ? new_arrays(types) : out_arrays(out, many);
    }
    Tensors made = views_of(arrays);
    if (!out.is_none()) check_out(made, types, many);
    return made;
  });
  const TorchThreads threads(as_tensors || (!arrays.empty() && is_tensor(arrays[0])));
  const LargeWork work(traced.program().bytes());
  traced.run(views, out.is_none(), explanation);
  return arrays;
}

ValueId Trace::id_of(const Value& value) const {
  if (!graph_.holds(value))
    fail(ErrorCode::kValue, "fuse: the result {:?} belongs to another graph", value.name());
  return value.id();
}

void define_traces(nb::module_& module) {
  using namespace nb::literals;
  current_trace = checked(PyContextVar_New("tracing", nullptr)).release().ptr();
  nb::class_<Trace>(module, "Trace")
      .def("watched",
           [](const Trace& self) {
             nb::list pairs;
             for (const auto& [array, value] : self.watched())
               pairs.append(nb::make_tuple(array, value));
             return pairs;
           })
      .def("refer_to", &Trace::refer_to)
      .def("stand_in", &Trace::stand_in)
      .def_prop_ro("has_stand_ins", &Trace::has_stand_ins)
      .def_rw("on_gpu", &Trace::on_gpu)
      .def_prop_ro("gradient_modes", &Trace::gradient_modes)
      .def("nodes", &Trace::nodes)
      .def("contents", &Trace::contents)
      .def(
          "run",
          [](const Trace& self, nb::handle wanted, nb::handle out, bool many, bool as_tensors) {
            Objects arrays = self.run(objects_in(wanted), out, many, as_tensors);
            return tuple_of(arrays);
          },
          "wanted"_a, "out"_a.none(), "many"_a, "as_tensors"_a);
}

}  // namespace restride::python
