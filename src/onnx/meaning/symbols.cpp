#include "onnx/meaning/symbols.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace restride::onnx {

using namespace symbolic;

int64_t Symbols::fresh() {
  for (;;) {
    const int64_t symbol = named(formatted("n{}", ++count_));
    if (!taken_.contains(symbol)) return symbol;
  }
}

int64_t Symbols::derived(char function, const Ints& arguments) {
  if (std::ranges::count(arguments, kAnyInteger) > 0) return fresh();
  std::vector<int64_t> key(arguments.begin(), arguments.end());
  key.push_back(function);
  const auto [entry, added] = derived_.try_emplace(std::move(key));
  if (added) entry->second = fresh();
  return entry->second;
}

int64_t Symbols::broadcast(int64_t a, int64_t b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (is_number(a) && is_number(b) && a != b)
    fail(ErrorCode::kValue, "extents of {} and {} do not broadcast", a, b);
  if (is_number(a) || is_number(b) || a == b) return is_number(a) ? a : b;
  if (a == kAnyInteger || b == kAnyInteger) return kAnyInteger;
  // Neither order nor repetition matters, so the set of sources tells the result.
  constexpr size_t kMostSources = 16;
  std::set<int64_t> sources;
  for (const int64_t each : {a, b}) {
    const auto found = broadcast_from_.find(each);
    if (found == broadcast_from_.end())
      sources.insert(each);
    else
      sources.insert(found->second.begin(), found->second.end());
  }
  // A mask that is cut from a table to the length n has n entries, or else does not broadcast with
  // n.
  std::erase_if(sources, [&](int64_t each) {
    return capped_.contains(each) && sources.contains(capped_.at(each));
  });
  if (sources.size() == 1) return *sources.begin();
  const int64_t result = derived('b', {sources.begin(), sources.end()});
  if (sources.size() <= kMostSources) broadcast_from_.emplace(result, std::move(sources));
  return result;
}

Shape Symbols::broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape shape = a;
  for (size_t axis = 0, at = a.size() - b.size(); axis < b.size(); ++axis, ++at)
    shape[at] = broadcast(a[at], b[axis]);
  return shape;
}

int64_t Symbols::min(int64_t a, int64_t b) {
  if (is_number(a) && is_number(b)) return std::min(a, b);
  if (is_at_least(subtract(b, a), 0)) return a;
  if (is_at_least(subtract(a, b), 0)) return b;
  if (!is_at_least(a, 0) || !is_at_least(b, 0)) return kAnyInteger;
  const int64_t result = derived('<', {std::min(a, b), std::max(a, b)});
  if (is_number(a) || is_number(b)) capped_[result] = is_number(a) ? b : a;
  return result;
}

int64_t Symbols::max(int64_t a, int64_t b) {
  if (is_number(a) && is_number(b)) return std::max(a, b);
  if (is_at_least(subtract(a, b), 0)) return a;
  if (is_at_least(subtract(b, a), 0)) return b;
  if (!is_at_least(a, 0) && !is_at_least(b, 0)) return kAnyInteger;
  return derived('>', {std::min(a, b), std::max(a, b)});
}

int64_t Symbols::divide(int64_t a, int64_t b) {
  if (to_extent(a) == kUnknown || to_extent(b) == kUnknown || b == 0) return kAnyInteger;
  if (is_number(a) && is_number(b)) return a / b;
  const int64_t exact = divide_extents(a, b);
  return exact != kUnknown ? exact : derived('/', {a, b});
}

}  // namespace restride::onnx
