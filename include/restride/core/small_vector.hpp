#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <utility>

#include "restride/core/allocator.hpp"

namespace restride {

/// A vector that holds its first `N` items inline. Shapes, strides and loop nests live in these, so
/// that a tiny call allocates nothing but its result.
template <class T, size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  // Not `= default`: value-initialisation would then zero the inline storage.
  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default)
  // These delegate, so that the destructor runs if an item throws.
  SmallVector(std::initializer_list<T> items) : SmallVector() {
    append(items.begin(), items.end());
  }
  SmallVector(size_t count, const T& value) : SmallVector() { resize(count, value); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  SmallVector(const SmallVector& other) : SmallVector() { append(other.begin(), other.end()); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      data_ = inline_items();
      size_ = 0;
      capacity_ = N;
      take(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }
  /// The arguments must not refer to an item of this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    return emplace_result([&] { return T(std::forward<Args>(args)...); });
  }
  /// Adds what `make()` returns, without moving it.
  template <class Make>
  T& emplace_result(const Make& make) {
    if (size_ == capacity_) [[unlikely]]
      grow(size() + 1);
    T* item = new (end()) T(make());
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  void pop_back() { std::destroy_at(data_ + --size_); }
  template <std::forward_iterator Iterator>
  void append(Iterator first, Iterator last) {
    // Item by item: for a handful of integers a call to memmove costs more than the copy.
    for (; first != last; ++first) emplace_back(*first);
  }
  void insert(size_t position, T item) {
    push_back(std::move(item));
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(size_t position) {
    for (size_t i = position; i + 1 < size_; ++i) data_[i] = std::move(data_[i + 1]);
    pop_back();
  }
  void resize(size_t count, const T& value = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(value);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  T* inline_items() { return reinterpret_cast<T*>(storage_); }

  void release() {
    std::destroy(begin(), end());
    if (capacity_ > N) ItemAllocator<T>().deallocate(data_, capacity_);
  }

  [[gnu::noinline]] void grow(size_t count) {
    const size_t capacity = std::max(count, size_t{2} * capacity_);
    if (capacity > UINT32_MAX) throw std::bad_alloc();
    T* items = ItemAllocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), items);
    release();
    data_ = items;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  void take(SmallVector& other) noexcept {
    if (other.capacity_ > N) {
      data_ = std::exchange(other.data_, other.inline_items());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    } else {
      for (T& item : other) emplace_back(std::move(item));
      other.clear();
    }
  }

  T* data_ = inline_items();
  // Not 64 bits wide, or the compiler would have to read them again after each store of an int64.
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) unsigned char storage_[sizeof(T[N])];
};

}  // namespace restride
