#pragma once

#include "arrays.hpp"

namespace restride::python {

/// A framework's array on a GPU, as its module describes it.
struct DeviceView {
  nb::object owner;
  Tensor tensor;
};

inline bool is_device_view(nb::handle object) { return nb::isinstance<DeviceView>(object); }

void define_devices(nb::module_& module);

}  // namespace restride::python
