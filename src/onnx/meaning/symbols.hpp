#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "core/symbolic.hpp"
#include "restride/core/shape.hpp"

namespace restride::onnx {

/// Names for the extents that are no polynomial of others. The same question gets the same name, so
/// that two layers are still seen to have one shape. Arguments and results are symbolic integers.
class Symbols {
 public:
  /// Whether the name was still free.
  bool reserve(int64_t symbol) { return taken_.insert(symbol).second; }
  int64_t fresh();

  /// The name of `function`'s result, which must be 0 or more.
  int64_t derived(char function, const Ints& arguments);

  /// Throws where two numbers do not broadcast.
  int64_t broadcast(int64_t a, int64_t b);
  Shape broadcast(const Shape& a, const Shape& b);

  int64_t min(int64_t a, int64_t b);
  int64_t max(int64_t a, int64_t b);
  /// Rounded down. `a` is taken to be 0 or more, and `b` to be 1 or more.
  int64_t divide(int64_t a, int64_t b);

 private:
  std::set<int64_t> taken_;
  int64_t count_ = 0;
  std::map<std::vector<int64_t>, int64_t> derived_;
  std::map<int64_t, std::set<int64_t>> broadcast_from_;
  std::map<int64_t, int64_t> capped_;  ///< For the least of a symbol and a number, that symbol.
};

}  // namespace restride::onnx
