#include "attributes.hpp"

#include "core/fail.hpp"

namespace restride::python {

namespace nb = nanobind;

namespace {

[[noreturn]] void refuse(nb::handle object, const AttributeSpec& spec) {
  PyErr_Clear();
  fail(ErrorCode::kType, "{} is {}, but must be {}", spec.name, nb::repr(object).c_str(),
       spec.allowed());
}

int64_t integer_from(nb::handle item, nb::handle whole, const AttributeSpec& spec) {
  if (PyBool_Check(item.ptr())) refuse(whole, spec);
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(item.ptr(), &overflow);
  if (overflow != 0) {
    fail(ErrorCode::kValue, "{} is {}, but must fit int64", spec.name, nb::repr(whole).c_str());
  }
  if (value == -1 && PyErr_Occurred() != nullptr) refuse(whole, spec);
  return value;
}

}  // namespace

Attribute attribute_from(nb::handle object, const AttributeSpec& spec) {
  if (PyLong_CheckExact(object.ptr())) return integer_from(object, object, spec);
  if (object.is_none()) return std::nullopt;
  if (PyUnicode_Check(object.ptr())) {
    Py_ssize_t length = 0;
    const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &length);
    if (text == nullptr) refuse(object, spec);
    return std::string_view(text, length);
  }
  // An array of rank 0 has no length, and is an integer.
  const Py_ssize_t length =
      PySequence_Check(object.ptr()) != 0 ? PySequence_Size(object.ptr()) : -1;
  if (length < 0) {
    PyErr_Clear();
    return integer_from(object, object, spec);
  }
  Ints values;
  for (Py_ssize_t i = 0; i < length; ++i) {
    const nb::object item = nb::steal(PySequence_GetItem(object.ptr(), i));
    if (!item) refuse(object, spec);
    values.push_back(integer_from(item, object, spec));
  }
  return values;
}

nb::object to_python(const Attribute& attribute) {
  if (attribute.is_none()) return nb::none();
  if (attribute.is_int()) return nb::int_(attribute.as_int());
  if (attribute.is_word()) return nb::str(attribute.as_word().c_str());
  nb::list values;
  for (const int64_t value : attribute.as_ints()) values.append(value);
  return nb::tuple(values);
}

}  // namespace restride::python
