#include "core/workspace.hpp"

#include <bit>
#include <memory>

#include "restride/core/allocator.hpp"

namespace restride {
namespace {

constexpr int64_t kAreas = 3;
/// The areas, and room to plan the moves within one tile.
constexpr int64_t kThreadBytes = kMiB;

constinit thread_local Workspace* current_workspace = nullptr;

size_t size_class(size_t bytes) { return std::bit_width(std::max<size_t>(bytes, kCacheLine) - 1); }

/// The caller may also run tasks, but needs its own memory meanwhile.
int64_t bytes_of_tasks(int threads) { return threads > 1 ? threads * kThreadBytes : 0; }

}  // namespace

int64_t Workspace::bytes_for(int threads, int64_t planning) {
  return bytes_of_tasks(threads) + kThreadBytes + planning;
}

Workspace::Workspace(std::span<Byte> memory, const Scheduler& scheduler)
    : outer_(std::exchange(current_workspace, this)), scheduler_(scheduler), memory_(memory) {
  if (memory.empty()) return;
  areas_ = memory.data() + bytes_of_tasks(scheduler.threads);
  next_ = areas_ + kAreas * kScratchBytes;
}

Workspace::~Workspace() { current_workspace = outer_; }

Workspace* Workspace::current() { return current_workspace; }

void Workspace::run(Shares& shares, int threads) {
  auto serve = [&](size_t seat) {
    const Workspace own(
        memory_.empty() ? memory_ : memory_.subspan(seat * kThreadBytes, kThreadBytes), {});
    shares.work(seat);
  };
  const auto task = [](void* context, size_t seat) {
    (*static_cast<decltype(serve)*>(context))(seat);
  };
  scheduler_.parallel_for(scheduler_.pool, task, &serve, threads);
}

void* Workspace::take(size_t bytes) {
  const size_t size = size_class(bytes);
  if (size >= free_blocks_.size()) return nullptr;
  if (void* block = free_blocks_[size]) {
    free_blocks_[size] = *static_cast<void**>(block);
    return block;
  }
  if (size_t{1} << size > static_cast<size_t>(memory_.data() + memory_.size() - next_))
    return nullptr;
  return std::exchange(next_, next_ + (size_t{1} << size));
}

bool Workspace::give_back(void* block, size_t bytes) {
  const int64_t offset = distance(memory_.data(), block);
  if (offset < 0 || offset >= std::ssize(memory_)) return false;
  *static_cast<void**>(block) = std::exchange(free_blocks_[size_class(bytes)], block);
  return true;
}

void* allocate_items(size_t bytes) {
  void* items = current_workspace != nullptr ? current_workspace->take(bytes) : nullptr;
  return items != nullptr ? items : ::operator new(bytes);
}

void free_items(void* items, size_t bytes) noexcept {
  if (current_workspace == nullptr || !current_workspace->give_back(items, bytes))
    ::operator delete(items);
}

Byte* scratch(Scratch use) {
  if (Byte* lent = current_workspace != nullptr ? current_workspace->area(use) : nullptr)
    return lent;
  struct alignas(kCacheLine) Area {
    Byte bytes[kScratchBytes];
  };
  thread_local std::array<std::unique_ptr<Area>, kAreas> areas;
  auto& area = areas[static_cast<size_t>(use)];
  if (!area) area = std::make_unique_for_overwrite<Area>();
  return area->bytes;
}

}  // namespace restride
