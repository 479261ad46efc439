#include "tensors.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>

#include "attributes.hpp"
#include "core/dlpack.hpp"
#include "core/fail.hpp"
#include "restride/core/threads.hpp"

namespace restride::python {
namespace {

// The layouts of DLPack 1.x, whose header Debian 12 does not have.
struct Version {
  uint32_t major;
  uint32_t minor;
};

struct ManagedTensor {
  Version version;
  void* context;
  void (*deleter)(ManagedTensor*);
  uint64_t flags;
  DLTensor tensor;
};

struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  void* export_managed;
  int (*import_managed)(ManagedTensor*, void** object);
  int (*view)(void* object, DLTensor*);
};

/// PyTorch's allocator takes larger blocks from the system each time, and their page faults cost
/// more than the move. Smaller results are its own, so that their storage can be resized.
constexpr int64_t kSmallestFromCache = int64_t{1} << 20;

/// The entry points that GNU's, LLVM's and Intel's runtimes all have.
struct OpenMp {
  /// Those of the runtime that the library with `function` uses, if it uses one.
  static OpenMp behind(void* function) {
    Dl_info library{};
    void* handle = dladdr(function, &library) != 0
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : nullptr;
    if (handle == nullptr) return {};
    return {reinterpret_cast<decltype(parallel)>(dlsym(handle, "GOMP_parallel")),
            reinterpret_cast<int (*)()>(dlsym(handle, "omp_get_thread_num")),
            reinterpret_cast<int (*)()>(dlsym(handle, "omp_get_max_threads"))};
  }

  void (*parallel)(void (*body)(void*), void* context, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
  int (*max_threads)() = nullptr;
};

struct Torch {
  nb::object tensor;
  nb::object parameter;
  const Exchange* exchange;
  Objects watchers;
  nb::object is_grad_enabled;
  nb::object requires_grad;  ///< The attribute's name.
  nb::object is_conj;
  nb::object is_neg;
  nb::object new_empty;
  nb::object empty;
  OpenMp openmp;
};

const Torch* torch = nullptr;  // Never released, like the module that it comes from.

nb::object call(nb::handle function, std::span<PyObject* const> arguments) {
  return checked(PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr));
}

nb::object from_cache(const TensorType& type) {
  struct Owner {
    Tensor memory;
    Strides strides;  ///< In elements.
    ManagedTensor managed;
  };
  auto owner =
      std::make_unique<Owner>(Owner{Tensor(type), contiguous_strides({kUInt8, type.shape}), {}});
  const DLTensor tensor{owner->memory.mutable_data(),
                        {kDLCPU, 0},
                        static_cast<int>(type.shape.size()),
                        to_dlpack(type.dtype),
                        const_cast<int64_t*>(owner->memory.shape().data()),
                        owner->strides.data(),
                        0};
  owner->managed = {{1, 0},
                    owner.get(),
                    [](ManagedTensor* self) { delete static_cast<Owner*>(self->context); },
                    0,
                    tensor};
  void* object = nullptr;
  if (torch->exchange->import_managed(&owner.release()->managed, &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

nb::object new_like(nb::handle like, const Shape& shape) {
  // Separate extents are parsed twice as fast as a tuple.
  Objects extents;
  SmallVector<PyObject*, 8> arguments = {like.ptr()};
  for (const int64_t extent : shape)
    arguments.push_back(extents.emplace_back(nb::int_(extent)).ptr());
  if (shape.empty()) arguments.push_back(extents.emplace_back(nb::tuple()).ptr());
  return call(torch->new_empty, arguments);
}

bool requires_grad(nb::handle tensor) {
  return nb::getattr(tensor, torch->requires_grad).is(Py_True);
}

bool is_plain(nb::handle tensor) {
  if (!tensor.type().is(torch->tensor) && !tensor.type().is(torch->parameter)) return false;
  DLTensor described{};
  if (torch->exchange->view(tensor.ptr(), &described) != 0) {
    PyErr_Clear();  // It has no storage, or a type that DLPack lacks.
    return false;
  }
  const auto holds = [&](nb::handle method) {
    return call(method, std::array{tensor.ptr()}).is(Py_True);
  };
  if (described.device.device_type != kDLCPU || holds(torch->is_neg)) return false;
  if (described.dtype.code == kDLInt || described.dtype.code == kDLUInt) return true;
  if (described.dtype.code == kDLComplex && holds(torch->is_conj)) return false;
  return !requires_grad(tensor) || !is_grad_enabled();
}

/// With all of PyTorch's threads, since a team of another size would be started anew. If there are
/// fewer, they take over the others' shares.
void run_on_openmp(void* /*pool*/, void (*task)(void*, size_t), void* context, size_t count) {
  auto body = [&] {
    if (const size_t seat = torch->openmp.thread_number(); seat < count) task(context, seat);
  };
  torch->openmp.parallel([](void* given) { (*static_cast<decltype(body)*>(given))(); }, &body, 0,
                         0);
}

void register_torch(nb::handle module, nb::handle watchers, nb::object empty) {
  const nb::object type = module.attr("Tensor");
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const auto* exchange = capsule.is_none()
                             ? nullptr
                             : static_cast<const Exchange*>(nb::cast<nb::capsule>(capsule).data());
  while (exchange != nullptr && exchange->version.major != 1) exchange = exchange->older;
  if (exchange == nullptr || exchange->view == nullptr)
    throw nb::import_error("restride needs PyTorch 2.10 or later");
  torch = new Torch{type,
                    module.attr("nn").attr("Parameter"),
                    exchange,
                    objects_in(watchers),
                    module.attr("is_grad_enabled"),
                    nb::steal(PyUnicode_InternFromString("requires_grad")),
                    type.attr("is_conj"),
                    type.attr("is_neg"),
                    type.attr("new_empty"),
                    std::move(empty),
                    OpenMp::behind(reinterpret_cast<void*>(exchange->view))};
}

}  // namespace

bool is_tensor(nb::handle object) {
  return torch != nullptr &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(torch->tensor.ptr())) !=
             0;
}

bool are_plain_tensors(const Objects& inputs) {
  if (inputs.empty() || !is_tensor(inputs[0])) return false;
  const auto is_watching = [](nb::handle watcher) {
    return PyObject_IsTrue(call(watcher, {}).ptr()) != 0;
  };
  const auto can_be_read = [](nb::handle input) {
    return is_tensor(input) ? is_plain(input) : !is_foreign(input);
  };
  return std::ranges::none_of(torch->watchers, is_watching) &&
         std::ranges::all_of(inputs, can_be_read);
}

bool is_constant_tensor(nb::handle object) {
  return are_plain_tensors({nb::borrow(object)}) && !requires_grad(object);
}

bool knows_torch() { return torch != nullptr; }

bool is_grad_enabled() { return call(torch->is_grad_enabled, {}).is(Py_True); }

Tensor view_of_tensor(nb::handle tensor, std::string_view name) {
  DLTensor described{};
  if (torch->exchange->view(tensor.ptr(), &described) != 0) {
    const nb::python_error error;
    const nb::object cause = nb::str(error.value()).attr("partition")("\n")[0];
    fail(ErrorCode::kType, "{} must be a dense tensor of a plain type: {}", name,
         nb::str(cause).c_str());
  }
  if (described.device.device_type != kDLCPU)
    fail(ErrorCode::kValue, "{} must be on the CPU", name);
  return restride::view_of(described);
}

void add_new_tensors(Objects& tensors, const TensorTypes& types, nb::handle like) {
  int64_t total = 0;
  for (const TensorType& type : types) total += std::min(byte_size(type), kSmallestFromCache);
  for (const TensorType& type : types) {
    if (total >= kSmallestFromCache && byte_size(type) > 0) {
      tensors.push_back(from_cache(type));
    } else if (like) {
      tensors.push_back(new_like(like, type.shape));
    } else {
      tensors.push_back(torch->empty(to_python(type.shape), text_of(type.dtype.name())));
    }
  }
}

TorchThreads::TorchThreads(bool wanted) {
  if (!wanted || torch->openmp.parallel == nullptr) return;
  workspace_.emplace(
      std::span<Byte>(),
      Scheduler{std::min(num_threads(), torch->openmp.max_threads()), run_on_openmp});
}

void define_tensors(nb::module_& module) {
  module.def("register_torch", register_torch);
  module.def("are_plain_tensors",
             [](nb::handle tensors) { return are_plain_tensors(objects_in(tensors)); });
}

}  // namespace restride::python
