#pragma once

#include <optional>

#include "arrays.hpp"
#include "core/workspace.hpp"

// PyTorch's tensors on the CPU, through DLPack's C exchange interface. The module is built without
// PyTorch, and learns of it when the first tensor arrives.
namespace restride::python {

bool is_tensor(nb::handle object);

/// Whether a call on these inputs needs nothing of PyTorch but memory: no gradient, no tracing.
bool are_plain_tensors(const Objects& inputs);

/// Whether it is a plain tensor, and would be in any gradient mode.
bool is_constant_tensor(nb::handle object);

bool knows_torch();
/// Only where `knows_torch()`.
bool is_grad_enabled();

/// The tensor must outlive it. Throws where it has no memory on the CPU.
Tensor view_of_tensor(nb::handle tensor, std::string_view name);

/// `like`, if given, is a tensor of the element type of all of `types`.
void add_new_tensors(Objects& tensors, const TensorTypes& types, nb::handle like);

/// While it lives, calls use PyTorch's OpenMP threads. These spin for long after each of its
/// operators, and would take the cores from the library's own.
class TorchThreads {
 public:
  explicit TorchThreads(bool wanted);

 private:
  std::optional<Workspace> workspace_;
};

void define_tensors(nb::module_& module);

}  // namespace restride::python
