#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

#include "core/arithmetic.hpp"
#include "core/function_ref.hpp"
#include "restride/core/small_vector.hpp"

namespace restride {

/// Tasks for several threads. Each starts on its own share, so that a repeated call finds its data
/// in the same core's cache, and then helps with the others'.
class Shares {
 public:
  Shares(int64_t count, int threads, FunctionRef<void(int64_t)> task) : task_(task) {
    shares_.reserve(threads);
    for (int i = 0; i < threads; ++i)
      shares_.push_back({count * i / threads, count * (i + 1) / threads, {}});
  }

  /// Returns when no task is left to start.
  void work(size_t seat) noexcept {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(seat + i) % shares_.size()];
        const std::atomic_ref next(share.next);
        for (int64_t task = next++; task < share.end; task = next++) task_(task);
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  /// Once all threads have returned: throws the first exception of a task.
  void finish() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Share {
    int64_t next;
    int64_t end;
    char apart[kCacheLine];  ///< So that no two counters share a line.
  };

  FunctionRef<void(int64_t)> task_;
  SmallVector<Share, 16> shares_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace restride
