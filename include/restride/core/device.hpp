#pragma once

#include <cstdint>
#include <functional>
#include <memory>

// Calls on tensors in a GPU's memory. They are queued on a stream, and return without waiting,
// unless they must read a check's verdict.
namespace restride {

/// In place of a CUDA device's number.
inline constexpr int kHost = -1;

struct Stream {
  void* handle = nullptr;  ///< A `cudaStream_t`.

  /// A bad index or length on the device is then recorded there, and thrown by a later call or by
  /// `check_device`. That call's result is unspecified. It is always so while a graph is captured.
  bool defer_errors = false;

  /// For results and temporaries. It may be freed while the stream still uses it, so the allocator
  /// must keep to the stream's order. By default that is `cudaMallocAsync`.
  std::function<std::shared_ptr<void>(int64_t bytes)> allocate{};
};

/// While it lives, the calling thread's calls use this stream. Without one they use the default.
class StreamScope {
 public:
  explicit StreamScope(Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

  static const Stream& current();

 private:
  Stream stream_;
  const Stream* outer_;
};

/// Waits for the stream, and throws a deferred error if there is one.
void check_device(int device = 0);

/// Whether the library was built with CUDA.
bool has_cuda();

}  // namespace restride
