#pragma once

#include <cstddef>
#include <vector>

// Memory for the small structures that describe a call. It comes from the heap, unless the caller
// has lent scratch for a run that must not allocate.
namespace restride {

void* allocate_items(size_t bytes);
void free_items(void* items, size_t bytes) noexcept;

template <class T>
struct ItemAllocator {
  using value_type = T;

  ItemAllocator() = default;
  template <class Other>
  ItemAllocator(const ItemAllocator<Other>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(size_t count) { return static_cast<T*>(allocate_items(count * sizeof(T))); }
  void deallocate(T* items, size_t count) { free_items(items, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)

  friend bool operator==(const ItemAllocator&, const ItemAllocator&) = default;
};

template <class T>
using Vector = std::vector<T, ItemAllocator<T>>;

/// A base for the types that are made with `new`.
struct Item {
  static void* operator new(size_t bytes) { return allocate_items(bytes); }
  static void operator delete(void* item, size_t bytes) { free_items(item, bytes); }
};

}  // namespace restride
