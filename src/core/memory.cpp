#include "restride/core/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>

#include "core/arithmetic.hpp"
#include "core/environment.hpp"
#include "core/fail.hpp"

namespace restride {
namespace {

constexpr size_t kDefaultLimit = 512 * kMiB;
constexpr size_t kWorkerLimit = 32 * kMiB;
constexpr size_t kLargestBlock = size_t{1} << 56;
constexpr size_t kHugePage = 2 * kMiB;

struct Header;
struct Links {
  Header* newer = nullptr;
  Header* older = nullptr;
};

/// Lies in the cache line before the block that it describes.
struct Header {
  void* base;
  size_t capacity;
  Links of_size;
  Links of_all;
  bool is_reused;
};
static_assert(sizeof(Header) <= kCacheLine);

Header* header_of(const void* block) { return static_cast<Header*>(const_cast<void*>(block)) - 1; }

/// Freed blocks from newest to oldest, threaded through one pair of their headers' links.
template <Links Header::*kLinks>
class List {
 public:
  Header* newest() const { return ends_.newer; }
  Header* oldest() const { return ends_.older; }

  void push(Header* header) {
    header->*kLinks = {nullptr, ends_.newer};
    (ends_.newer != nullptr ? (ends_.newer->*kLinks).newer : ends_.older) = header;
    ends_.newer = header;
  }

  void remove(Header* header) {
    const auto [newer, older] = header->*kLinks;
    (newer != nullptr ? (newer->*kLinks).older : ends_.newer) = older;
    (older != nullptr ? (older->*kLinks).newer : ends_.older) = newer;
  }

 private:
  Links ends_;
};

// Sizes are rounded up to eight classes for each power of two, so at most an eighth is unused.
constexpr int kClassBits = 3;

int class_shift(size_t bytes) { return static_cast<int>(std::bit_width(bytes)) - 1 - kClassBits; }

size_t round_to_class(size_t bytes) {
  const size_t step = size_t{1} << class_shift(bytes);
  return (bytes + step - 1) & ~(step - 1);
}

size_t class_of(size_t capacity) {
  const int shift = class_shift(capacity);
  return (static_cast<size_t>(shift) << kClassBits) + (capacity >> shift);
}

bool is_mapped(size_t capacity) { return capacity >= kHugePage; }

/// A mapping has room to start its block on a huge page's boundary.
size_t mapping_size(size_t capacity) { return capacity + kHugePage + kCacheLine; }

void* obtain_from_system(size_t capacity, bool is_reused) {
  const bool mapped = is_mapped(capacity);
  void* base = mapped ? mmap(nullptr, mapping_size(capacity), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : std::malloc(capacity + sizeof(Header) + kCacheLine);
  if (base == nullptr || base == MAP_FAILED) return nullptr;
  const int64_t alignment = mapped ? kHugePage : kCacheLine;
  char* block = static_cast<char*>(base) + sizeof(Header);
  block += -misalignment(block, alignment) & (alignment - 1);
#ifdef MADV_HUGEPAGE
  if (mapped) madvise(block, capacity, MADV_HUGEPAGE);
#endif
  new (header_of(block)) Header{base, capacity, {}, {}, is_reused};
  return block;
}

void return_to_system(Header* header) {
  if (is_mapped(header->capacity)) {
    munmap(header->base, mapping_size(header->capacity));
  } else {
    std::free(header->base);
  }
}

class Cache {
 public:
  std::mutex mutex;

  size_t size() const { return size_; }

  size_t limit() {
    if (!limit_) limit_ = environment_bytes("RESTRIDE_CACHE_LIMIT").value_or(kDefaultLimit);
    return std::min(*limit_, ceiling_);
  }

  void set_limit(size_t bytes) {
    limit_ = bytes;
    ceiling_ = kLargestBlock;
    trim(bytes);
  }

  void shrink_for_worker() {
    ceiling_ = kWorkerLimit;
    trim(0);
  }

  /// The newest block that fits, which is the likeliest to be in the CPU's caches. One of up to
  /// twice the size will do, so that sizes which change with every call still find one.
  void* take(size_t capacity) {
    for (size_t size_class = class_of(capacity); size_class <= class_of(2 * capacity);
         ++size_class) {
      if (Header* header = by_size_[size_class].newest()) {
        remove(header);
        return header + 1;
      }
    }
    return nullptr;
  }

  void keep(Header* header) {
    if (header->capacity > limit()) return return_to_system(header);
    trim(limit() - header->capacity);
    by_size_[class_of(header->capacity)].push(header);
    all_.push(header);
    size_ += header->capacity;
  }

  void trim(size_t bytes) {
    while (size_ > bytes) {
      Header* header = all_.oldest();
      remove(header);
      return_to_system(header);
    }
  }

 private:
  void remove(Header* header) {
    by_size_[class_of(header->capacity)].remove(header);
    all_.remove(header);
    size_ -= header->capacity;
  }

  std::array<List<&Header::of_size>, 64 << kClassBits> by_size_{};
  List<&Header::of_all> all_;
  size_t size_ = 0;
  std::optional<size_t> limit_;
  size_t ceiling_ = kLargestBlock;
};

// Initialised before any code runs and never destroyed, so results may outlive `main`.
constinit Cache cache;

[[maybe_unused]] const int cache_fork_handlers =
    pthread_atfork([] { cache.mutex.lock(); }, [] { cache.mutex.unlock(); },
                   [] {
                     cache.shrink_for_worker();
                     cache.mutex.unlock();
                   });

}  // namespace

void* allocate(size_t bytes, bool one_of_many) {
  const bool is_reused = bytes >= (one_of_many ? kSmallestOfMany : kSmallestCachedBlock);
  if (bytes < kLargestBlock) {
    size_t capacity = bytes;
    if (is_reused) {
      capacity = round_to_class(bytes);
      const std::lock_guard lock(cache.mutex);
      cache.limit();  // A bad setting throws here, since `deallocate` must not.
      if (void* block = cache.take(capacity)) return block;
    }
    if (void* block = obtain_from_system(capacity, is_reused)) return block;
    empty_cache();
    if (void* block = obtain_from_system(capacity, is_reused)) return block;
  }
  fail(ErrorCode::kMemory, "cannot allocate {} bytes", bytes);
}

void deallocate(void* block) noexcept {
  if (block == nullptr) return;
  Header* header = header_of(block);
  if (!header->is_reused) return return_to_system(header);
  const std::lock_guard lock(cache.mutex);
  cache.keep(header);
}

size_t capacity_of(const void* block) noexcept { return header_of(block)->capacity; }

size_t cache_limit() {
  const std::lock_guard lock(cache.mutex);
  return cache.limit();
}

void set_cache_limit(size_t bytes) {
  const std::lock_guard lock(cache.mutex);
  cache.set_limit(bytes);
}

size_t cache_size() {
  const std::lock_guard lock(cache.mutex);
  return cache.size();
}

void empty_cache() {
  const std::lock_guard lock(cache.mutex);
  cache.trim(0);
}

void shrink_cache_for_worker() {
  const std::lock_guard lock(cache.mutex);
  cache.shrink_for_worker();
}

}  // namespace restride
