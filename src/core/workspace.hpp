#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/arithmetic.hpp"
#include "core/shares.hpp"
#include "restride/core/tensor.hpp"

namespace restride {

inline constexpr int64_t kScratchBytes = 288 * kKiB;

/// Each use has an area to itself. A box that is saved may be moved by any route.
enum class Scratch : uint8_t { kSaved, kSource, kResult };

/// `kScratchBytes` that belong to the calling thread, aligned to a cache line.
Byte* scratch(Scratch use);

/// A caller's threads.
struct Scheduler {
  int threads = 1;
  /// Calls `task(context, i)` for each `i` below `count`, in any order, and returns when all have.
  void (*parallel_for)(void* pool, void (*task)(void*, size_t), void* context,
                       size_t count) = nullptr;
  void* pool = nullptr;
};

/// While one lives, its thread's calls use only the memory and the threads that it was given.
class Workspace {
 public:
  /// The memory that a workspace needs, where the calling thread's plans take `planning` bytes.
  static int64_t bytes_for(int threads, int64_t planning);

  /// `memory` is aligned to a cache line, and has at least `bytes_for(scheduler.threads, 0)`.
  /// If it is empty, only the threads are lent.
  Workspace(std::span<Byte> memory, const Scheduler& scheduler);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// Null where the calling thread has none.
  static Workspace* current();

  int threads() const { return scheduler_.threads; }
  void run(Shares& shares, int threads);

  /// Null without memory.
  Byte* area(Scratch use) const {
    return memory_.empty() ? nullptr : areas_ + static_cast<int64_t>(use) * kScratchBytes;
  }
  /// Null when the memory is used up.
  void* take(size_t bytes);
  /// False for a block of the heap.
  bool give_back(void* block, size_t bytes);

 private:
  Workspace* outer_;
  Scheduler scheduler_;
  std::span<Byte> memory_;
  Byte* areas_ = nullptr;  ///< The other threads' memory lies before them, and free memory after.
  Byte* next_ = nullptr;
  std::array<void*, 64> free_blocks_{};  ///< A linked list for each power of two.
};

}  // namespace restride
