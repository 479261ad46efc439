#include <atomic>
#include <utility>

#include "core/device_runtime.hpp"
#include "core/fail.hpp"

namespace restride {
namespace {

constinit thread_local const Stream* current_stream = nullptr;
constinit std::atomic<DeviceRuntime*> chosen_runtime = nullptr;

}  // namespace

StreamScope::StreamScope(Stream stream)
    : stream_(std::move(stream)), outer_(std::exchange(current_stream, &stream_)) {}

StreamScope::~StreamScope() { current_stream = outer_; }

const Stream& StreamScope::current() {
  static const Stream& by_default = *new Stream;
  return current_stream != nullptr ? *current_stream : by_default;
}

std::shared_ptr<void> DeviceRuntime::allocate(int device, int64_t bytes) {
  const Stream& stream = StreamScope::current();
  return stream.allocate ? stream.allocate(bytes) : allocate_by_default(device, bytes);
}

DeviceRuntime* set_device_runtime(DeviceRuntime* runtime) {
  return chosen_runtime.exchange(runtime);
}

DeviceRuntime& device_runtime() {
  if (DeviceRuntime* chosen = chosen_runtime) return *chosen;
#ifdef RESTRIDE_HAS_CUDA
  return cuda_runtime();
#else
  fail(ErrorCode::kValue, "a tensor is on a GPU, but the library was built without RESTRIDE_CUDA");
#endif
}

bool has_cuda() {
#ifdef RESTRIDE_HAS_CUDA
  return true;
#else
  return false;
#endif
}

}  // namespace restride
