#pragma once

#include <cstdint>
#include <memory>

#include "restride/core/device.hpp"

namespace restride {

namespace cuda {
struct Fault;
struct Launch;
}  // namespace cuda

/// All that the library asks of a GPU. Each function works in the order of the current stream.
class DeviceRuntime {
 public:
  virtual ~DeviceRuntime() = default;

  /// The stream's own allocator is tried first.
  std::shared_ptr<void> allocate(int device, int64_t bytes);

  virtual void launch(int device, const cuda::Launch& launch) = 0;
  /// `from` may be freed as soon as it returns.
  virtual void upload(int device, void* to, const void* from, int64_t bytes) = 0;
  /// Waits for the stream.
  virtual void download(int device, void* to, const void* from, int64_t bytes) = 0;
  virtual bool is_capturing(int device) = 0;
  /// One for the process, which every device can write and the host can read.
  virtual cuda::Fault& deferred_fault() = 0;

 private:
  virtual std::shared_ptr<void> allocate_by_default(int device, int64_t bytes) = 0;
};

/// Throws where there is none.
DeviceRuntime& device_runtime();
/// Returns the one before.
DeviceRuntime* set_device_runtime(DeviceRuntime* runtime);

/// Only in a build with CUDA.
DeviceRuntime& cuda_runtime();
/// Runs the kernels on the host, thread by thread, and takes its memory for the device's.
DeviceRuntime& emulated_runtime();

}  // namespace restride
