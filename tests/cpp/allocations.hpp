#pragma once

#include <atomic>
#include <cstdint>

namespace restride::test {

/// The test program replaces `operator new`. These are its counts, over all threads.
struct Allocations {
  static inline std::atomic<int64_t> made = 0;
  static inline std::atomic<int64_t> live = 0;
  /// The allocation that brings `made` to this number fails.
  static inline std::atomic<int64_t> failing = -1;
};

}  // namespace restride::test
