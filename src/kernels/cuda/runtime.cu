// The only file that needs CUDA's compiler.

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "core/device_runtime.hpp"
#include "kernels/cuda/threads.hpp"
#include "restride/core/error.hpp"

namespace restride {
namespace {

template <class Kernel, class Offset>
__global__ void __launch_bounds__(cuda::kThreads)
    run_kernel(const __grid_constant__ cuda::Job<Offset> job, int64_t first_block) {
  __shared__ __align__(cuda::kVectorBytes)
      cuda::Byte shared[Kernel::kPhases > 1 ? cuda::kSharedBytes : cuda::kVectorBytes];
#pragma unroll
  for (int phase = 0; phase < Kernel::kPhases; ++phase) {
    if (phase > 0) __syncthreads();
    Kernel::run(job, first_block + blockIdx.x, static_cast<int>(threadIdx.x), phase, shared);
  }
}

/// Bytes that travel as a kernel's argument. That never waits, and a graph can capture it.
struct Parcel {
  static constexpr int kBytes = 2048;
  cuda::Byte bytes[kBytes];
};

__global__ void unwrap(const __grid_constant__ Parcel parcel, cuda::Byte* to, int count) {
  for (int i = static_cast<int>(threadIdx.x); i < count; i += cuda::kThreads)
    to[i] = parcel.bytes[i];
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // So that the next call does not fail too.
  throw Error(status == cudaErrorMemoryAllocation ? ErrorCode::kMemory : ErrorCode::kValue,
              std::string("CUDA: ") + cudaGetErrorString(status));
}

cudaStream_t stream() { return static_cast<cudaStream_t>(StreamScope::current().handle); }

/// Makes a device the thread's current one while it lives.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    check(cudaGetDevice(&before_));
    changed_ = before_ != device;
    if (changed_) check(cudaSetDevice(device));
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() {
    if (changed_) cudaSetDevice(before_);
  }

 private:
  int before_ = 0;
  bool changed_ = false;
};

class Runtime final : public DeviceRuntime {
 public:
  void launch(int device, const cuda::Launch& launch) override {
    const OnDevice current(device);
    cuda::dispatch(
        launch, [&]<class Kernel, class Offset>(Kernel /*kernel*/, const cuda::Job<Offset>& job) {
          for (int64_t first = 0; first < launch.blocks; first += INT32_MAX) {
            const auto blocks =
                static_cast<unsigned>(std::min<int64_t>(launch.blocks - first, INT32_MAX));
            run_kernel<Kernel, Offset><<<blocks, cuda::kThreads, 0, stream()>>>(job, first);
          }
        });
    check(cudaGetLastError());
  }

  void upload(int device, void* to, const void* from, int64_t bytes) override {
    const OnDevice current(device);
    if (bytes > 16 * Parcel::kBytes && !is_capturing(device)) {
      // Pinned memory would be read after this returns. A pageable copy is staged before.
      const std::string pageable(static_cast<const char*>(from), bytes);
      return check(cudaMemcpyAsync(to, pageable.data(), bytes, cudaMemcpyHostToDevice, stream()));
    }
    for (int64_t at = 0; at < bytes; at += Parcel::kBytes) {
      const auto count = static_cast<int>(std::min<int64_t>(bytes - at, Parcel::kBytes));
      Parcel parcel{};
      std::memcpy(parcel.bytes, static_cast<const cuda::Byte*>(from) + at, count);
      unwrap<<<1, cuda::kThreads, 0, stream()>>>(parcel, static_cast<cuda::Byte*>(to) + at, count);
    }
    check(cudaGetLastError());
  }

  void download(int device, void* to, const void* from, int64_t bytes) override {
    const OnDevice current(device);
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream()));
    check(cudaStreamSynchronize(stream()));
  }

  bool is_capturing(int device) override {
    const OnDevice current(device);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream(), &status));
    return status != cudaStreamCaptureStatusNone;
  }

  cuda::Fault& deferred_fault() override {
    static cuda::Fault& fault = *[] {
      // A capture forbids this allocation unless the thread says that it is none of the graph's.
      cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
      check(cudaThreadExchangeStreamCaptureMode(&mode));
      void* memory = nullptr;
      const cudaError_t status =
          cudaHostAlloc(&memory, sizeof(cuda::Fault), cudaHostAllocPortable | cudaHostAllocMapped);
      cudaThreadExchangeStreamCaptureMode(&mode);
      check(status);
      return new (memory) cuda::Fault{};
    }();
    return fault;
  }

 private:
  std::shared_ptr<void> allocate_by_default(int device, int64_t bytes) override {
    const OnDevice current(device);
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, std::max<int64_t>(bytes, 1), stream()));
    return {memory, [device, owner = stream()](void* block) {
              int before = device;
              cudaGetDevice(&before);
              cudaSetDevice(device);
              cudaFreeAsync(block, owner);
              cudaSetDevice(before);
            }};
  }
};

}  // namespace

DeviceRuntime& cuda_runtime() {
  static DeviceRuntime& instance = *new Runtime;
  return instance;
}

}  // namespace restride
