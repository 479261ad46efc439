#pragma once

#include <cstdint>

namespace restride {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kCacheLine = 64;

/// For positive numbers. Small calls mostly take the first branch and skip the division.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a <= b ? 1 : (a - 1) / b + 1; }

constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// How far `pointer` lies past a multiple of `alignment`, a power of two.
inline int64_t misalignment(const void* pointer, int64_t alignment) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(pointer) & (alignment - 1));
}

/// `to - from`, also between allocations.
inline int64_t distance(const void* from, const void* to) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
}

}  // namespace restride
