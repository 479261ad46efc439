#pragma once

#include <nanobind/nanobind.h>

#include "restride/ops/operator.hpp"

namespace restride::python {

Attribute attribute_from(nanobind::handle object, const AttributeSpec& spec);

nanobind::object to_python(const Attribute& attribute);

}  // namespace restride::python
