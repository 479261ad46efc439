#include "allocations.hpp"

#include <cstddef>
#include <cstdlib>
#include <new>

using restride::test::Allocations;

void* operator new(size_t bytes, std::align_val_t alignment) {
  void* block = nullptr;
  if (++Allocations::made == Allocations::failing ||
      posix_memalign(&block, static_cast<size_t>(alignment), bytes) != 0)
    throw std::bad_alloc();
  ++Allocations::live;
  return block;
}

void* operator new(size_t bytes) {
  return operator new (bytes, std::align_val_t{alignof(std::max_align_t)});
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  try {
    return operator new(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void operator delete(void* block) noexcept {
  if (block != nullptr) --Allocations::live;
  std::free(block);
}

void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  operator delete(block);
}
void operator delete(void* block, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(block);
}
