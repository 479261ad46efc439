#include "calls.hpp"

#include <optional>

#include "arrays.hpp"
#include "attributes.hpp"
#include "ops/signature.hpp"
#include "restride/ops/call.hpp"

namespace restride::python {
namespace {

/// From this many bytes, a call takes far longer than giving up the GIL and taking it again.
constexpr int64_t kLargeCall = int64_t{128} << 10;

/// A call's arguments, converted.
class Converted {
 public:
  Converted(const Operator& op, std::span<PyObject* const> arguments) : op_(op) {
    const size_t inputs = op.inputs.size();
    if (arguments.size() != inputs + op.attributes.size() + 1) {
      fail(ErrorCode::kType, "got {} arguments, but takes {}", arguments.size(),
           inputs + op.attributes.size() + 1);
    }
    for (size_t i = 0; i < op.attributes.size(); ++i) {
      attributes_.emplace_result(
          [&] { return attribute_from(arguments[inputs + i], op.attributes[i]); });
    }
    for (size_t i = 0; i < inputs; ++i)
      arrays_.emplace_back(as_input_array(arguments[i], op.inputs[i]));
    has_out_ = arguments.back() != Py_None;
    if (has_out_) take_out(arguments.back());
    // Views come last: converting an argument can run Python code, which could resize an array.
    for (size_t i = 0; i < inputs; ++i) {
      inputs_.emplace_result([&] { return view_of(arrays_[i], op.inputs[i].name); });
    }
    for (const Tensor& input : inputs_) addresses_.push_back(&input);
  }

  nb::object run(std::string* explanation) {
    const Call call(op_, addresses_, attributes_);
    Tensors outputs;
    int64_t bytes = 0;
    in_name_of(op_, [&] {
      if (!has_out_) add_new_arrays(results_, call.result_types(), arrays_[0]);
      outputs.reserve(results_.size());
      for (const nb::object& result : results_) {
        outputs.emplace_result([&] { return view_of(result, "out"); });
        bytes += outputs.back().size() * outputs.back().dtype().width;
      }
    });
    {
      std::optional<nb::gil_scoped_release> released;
      if (bytes >= kLargeCall) released.emplace();
      has_out_ ? call.run_into(outputs, explanation) : call.fill(outputs, explanation);
    }
    if (!op_.many_results) return std::move(results_[0]);
    nb::object tuple = nb::steal(PyTuple_New(std::ssize(results_)));
    if (!tuple) throw nb::python_error();
    for (size_t i = 0; i < results_.size(); ++i) {
      PyTuple_SET_ITEM(tuple.ptr(), i, results_[i].release().ptr());
    }
    return tuple;
  }

 private:
  void take_out(nb::handle out) {
    if (!op_.many_results) {
      results_.push_back(nb::borrow(out));
    } else if (PyTuple_Check(out.ptr()) || PyList_Check(out.ptr())) {
      for (const nb::handle item : out) results_.push_back(nb::borrow(item));
    } else {
      fail(ErrorCode::kType,
           "out is a {}, but must be a tuple or list with an array for each result",
           nb::inst_name(out).c_str());
    }
    for (const nb::object& result : results_) check_out_array(result);
  }

  const Operator& op_;
  SmallVector<Attribute, 4> attributes_;
  Objects arrays_;
  SmallVector<Tensor, 2> inputs_;
  SmallVector<const Tensor*, 2> addresses_;
  Objects results_;
  bool has_out_ = false;
};

nb::object run(const Operator& op, std::span<PyObject* const> arguments, std::string* explanation) {
  return in_name_of(op, [&] { return Converted(op, arguments); }).run(explanation);
}

PyObject* call_bound(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  try {
    const auto* op = static_cast<const Operator*>(PyCapsule_GetPointer(self, nullptr));
    return run(*op, {arguments, static_cast<size_t>(count)}, nullptr).release().ptr();
  } catch (const Error& error) {
    raise(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace

nb::object bind(const Operator& op) {
  static PyMethodDef method = {
      "run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_bound)), METH_FASTCALL,
      nullptr};
  const nb::object self = nb::steal(PyCapsule_New(const_cast<Operator*>(&op), nullptr, nullptr));
  nb::object function = nb::steal(self ? PyCFunction_New(&method, self.ptr()) : nullptr);
  if (!function) throw nb::python_error();
  return function;
}

std::string explain(const Operator& op, const nb::tuple& arguments) {
  std::string explanation;
  run(op, {PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()}, &explanation);
  return explanation;
}

void raise(const Error& error) {
  const ErrorCode code = error.code();
  PyErr_SetString(code == ErrorCode::kIndex    ? PyExc_IndexError
                  : code == ErrorCode::kType   ? PyExc_TypeError
                  : code == ErrorCode::kMemory ? PyExc_MemoryError
                                               : PyExc_ValueError,
                  error.what());
}

}  // namespace restride::python
