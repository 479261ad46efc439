// Split, whose rules differ from those of the library's operator.

#include <algorithm>
#include <numeric>

#include "compute/compute.hpp"
#include "core/fail.hpp"
#include "onnx/file/schema.hpp"
#include "onnx/file/wire.hpp"
#include "onnx/meaning/inference.hpp"

namespace restride::onnx {
namespace {

using namespace symbolic;

/// The extent of each part.
Ints split_sizes(const Site& site, int64_t extent) {
  const int64_t count = std::ssize(site.node().outputs);
  if (site.has_list(1, "split", 13)) {
    Ints sizes = site.list(1, "split", 13).value_or(Ints(count, kAnyInteger));
    const int64_t total = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, add);
    const bool fits =
        std::ssize(sizes) == count &&
        std::ranges::none_of(sizes, [](int64_t size) { return is_number(size) && size < 0; }) &&
        (!all_numbers(sizes) || !is_number(extent) || total == extent);
    if (fits) return sizes;
    if (!sizes.empty()) {
      fail(ErrorCode::kValue,
           "split must cut {} entries into {} parts, but has {} that add up to {}",
           extent_to_string(extent), count, sizes.size(), extent_to_string(to_extent(total)));
    }
  }
  const int64_t stated = site.attributes().integer("num_outputs", count);
  if (stated != count)
    fail(ErrorCode::kValue, "num_outputs is {}, but it has {} outputs", stated, count);
  const bool may_be_uneven = site.opset() >= 18;
  const bool is_even = divide_extents(extent, count) != kUnknown;
  const int64_t size =
      site.symbols().divide(may_be_uneven && !is_even ? add(extent, count - 1) : extent, count);
  Ints sizes(count, size);
  if (may_be_uneven) sizes.back() = subtract(extent, multiply(size, count - 1));
  if (is_number(extent) && (may_be_uneven ? sizes.back() < 0 : !is_even))
    fail(ErrorCode::kValue, "{} entries do not split into {} equal parts", extent, count);
  return sizes;
}

void infer_split(Site& site) {
  for (ValueType& result : site.results) result = site.value(0).type;
  if (site.shape(0) == nullptr) return;
  const size_t axis = axis_of(site.attributes().integer("axis", 0), site.shape(0)->size());
  const Ints sizes = split_sizes(site, (*site.shape(0))[axis]);
  for (size_t i = 0; i < sizes.size(); ++i) (*site.results[i].shape)[axis] = sizes[i];
}

Steps lower_split(const Site& site) {
  const size_t axis = axis_of(site.attributes().integer("axis", 0), site.shape(0)->size());
  Ints cuts = split_sizes(site, (*site.shape(0))[axis]);
  std::partial_sum(cuts.begin(), cuts.end(), cuts.begin());
  cuts.pop_back();
  return Steps().then("split", {cuts, axis});
}

}  // namespace

void add_split(Meanings& meanings) {
  meanings.add({"Split"}, {.infer = infer_split, .lower = lower_split});
}

}  // namespace restride::onnx
