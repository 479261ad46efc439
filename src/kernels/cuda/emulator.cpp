#include <array>
#include <cstring>

#include "core/device_runtime.hpp"
#include "kernels/cuda/threads.hpp"
#include "restride/core/memory.hpp"

namespace restride {
namespace {

class Emulator final : public DeviceRuntime {
 public:
  void launch(int /*device*/, const cuda::Launch& launch) override {
    cuda::dispatch(launch, [&]<class Kernel>(Kernel /*kernel*/, const auto& job) {
      alignas(cuda::kVectorBytes) std::array<cuda::Byte, cuda::kSharedBytes> shared;
      // Backwards, so that nothing can rely on an order.
      for (int64_t block = launch.blocks; block-- > 0;) {
        for (int phase = 0; phase < Kernel::kPhases; ++phase) {
          for (int thread = cuda::kThreads; thread-- > 0;)
            Kernel::run(job, block, thread, phase, shared.data());
        }
      }
    });
  }

  void upload(int /*device*/, void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void download(int device, void* to, const void* from, int64_t bytes) override {
    upload(device, to, from, bytes);
  }

  bool is_capturing(int /*device*/) override { return false; }

  cuda::Fault& deferred_fault() override { return fault_; }

 private:
  std::shared_ptr<void> allocate_by_default(int /*device*/, int64_t bytes) override {
    return {restride::allocate(bytes), deallocate};
  }

  cuda::Fault fault_{};
};

}  // namespace

DeviceRuntime& emulated_runtime() {
  static DeviceRuntime& instance = *new Emulator;
  return instance;
}

}  // namespace restride
