#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// An extent is an int64: a number from 0 up, `kUnknown`, or a symbol that stands for a polynomial
// of names, such as `batch*49`. So one shape function serves tensors and graphs. Equal polynomials
// have the same symbol.
namespace restride {

inline constexpr int64_t kUnknown = -1;
inline constexpr int64_t kFirstSymbol = -(int64_t{1} << 62);

constexpr bool is_known(int64_t extent) { return extent >= 0; }
constexpr bool is_symbol(int64_t extent) {
  return extent >= kFirstSymbol && extent < kFirstSymbol + (int64_t{1} << 32);
}

/// The extent that `text` spells with names, whole numbers, `*`, `+` and `-`. Any other text is a
/// name by itself.
int64_t extent(std::string_view text);

/// "7", "?" or "batch*49".
std::string extent_to_string(int64_t extent);

// These throw on overflow, and give `kUnknown` where the answer is no polynomial.
int64_t add_extents(int64_t a, int64_t b);
int64_t multiply_extents(int64_t a, int64_t b);
/// Also `kUnknown` where `b` does not divide `a`.
int64_t divide_extents(int64_t a, int64_t b);

/// Whether the symbols can be equal with every name at least 1.
bool symbols_may_equal(int64_t a, int64_t b);

/// False only where the two extents are certain to differ.
inline bool may_equal(int64_t a, int64_t b) {
  return a == b || (!(is_known(a) && is_known(b)) && symbols_may_equal(a, b));
}

/// The number that each name, as its symbol, stands for in one run.
using Bindings = std::map<int64_t, int64_t>;

/// The name, where `extent` is one name and nothing else, and otherwise "".
std::string name_of(int64_t extent);

/// Where `extent` is linear in its one name without a number, as `batch*49` is, gives that name the
/// number that brings it closest to `value` from below.
void solve(int64_t extent, int64_t value, Bindings& bindings);

/// A symbol's number, or `kUnknown` where a name has none. Anything else is returned as it is.
int64_t evaluate(int64_t extent, const Bindings& bindings);

}  // namespace restride
