// Slice, Split and Pad, whose rules differ from those of the library's operators.

#include <algorithm>
#include <numeric>

#include "compute/compute.hpp"
#include "core/fail.hpp"
#include "onnx/file/schema.hpp"
#include "onnx/file/wire.hpp"
#include "onnx/meaning/inference.hpp"
#include "ops/rules.hpp"

namespace restride::onnx {
namespace {

using namespace symbolic;

/// A bound from here on stands for the end of any axis.
constexpr int64_t kFar = INT32_MAX;

/// A bound of a forward slice, as a position from 0 to `extent`.
int64_t position_of(int64_t bound, int64_t extent, Symbols& symbols) {
  if (is_number(bound) && !is_number(extent) && (bound >= kFar || bound <= -kFar))
    return bound > 0 ? extent : 0;
  if (bound == 0 || is_same(bound, extent)) return bound;
  if (is_at_least(bound, 0) && is_at_least(extent, 0)) return symbols.min(bound, extent);
  if (is_at_least(multiply(bound, -1), 1)) return symbols.max(add(bound, extent), 0);
  return symbols.derived('p', {bound, extent});
}

int64_t sliced_extent(int64_t extent, const SliceBounds& bounds, Symbols& symbols) {
  const auto [axis, start, end, step] = bounds;
  if (all_numbers({extent, start, end, step})) return start_and_count(extent, bounds).second;
  if (is_number(step) && step > 0 && step < kFar) {
    const int64_t first = position_of(start, extent, symbols);
    const int64_t last = position_of(end, extent, symbols);
    const int64_t length = first == 0 ? last : symbols.max(subtract(last, first), 0);
    if (length != kAnyInteger) return symbols.divide(add(length, step - 1), step);
  }
  if (step == -1 && is_number(start) && is_number(end) && (start == -1 || start >= kFar) &&
      end <= -kFar)
    return extent;
  return symbols.derived('s', {extent, start, end, step});
}

void infer_slice(Site& site) {
  const auto all_bounds = slice_bounds(site);
  const Shape* x = site.shape(0);
  if (x == nullptr) return;
  Shape& shape = site.results[0].shape.emplace(x->size(), kAnyInteger);
  if (!all_bounds) return;
  shape = *x;
  Ints axes;
  for (const SliceBounds& bounds : *all_bounds) axes.push_back(bounds.axis);
  const auto checked = checked_axes("axes", axes, x->size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const SliceBounds& bounds = (*all_bounds)[i];
    int64_t& extent = shape[checked[i]];
    extent = site.for_all_runtimes() && runtimes_differ_on(bounds)
                 ? kAnyInteger
                 : sliced_extent(extent, bounds, site.symbols());
  }
}

Steps lower_slice(const Site& site) {
  const Shape& x = *site.shape(0);
  Ints starts;
  Ints stops;
  Ints axes;
  Ints steps;
  const auto all_bounds = slice_bounds(site).value();
  for (const SliceBounds& bounds : all_bounds) {
    if (runtimes_differ_on(bounds))
      site.runtimes_differ_on("a backward slice to the largest integer");
    const auto [start, count] = start_and_count(x[axis_of(bounds.axis, x.size())], bounds);
    const int64_t step = count > 1 ? bounds.step : 1;
    const int64_t stop = count == 0 ? start : start + (count - 1) * step + (step > 0 ? 1 : -1);
    starts.push_back(start);
    stops.push_back(stop < 0 ? kOpenEnd : stop);
    axes.push_back(bounds.axis);
    steps.push_back(step);
  }
  return Steps().then("slice", {starts, stops, axes, steps});
}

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

/// What goes before and after each axis in turn. A negative amount crops.
Ints pad_amounts(const Site& site) {
  if (!site.has_list(1, "pads", 11)) fail(ErrorCode::kValue, "its pads are missing");
  const size_t rank = site.shape(0)->size();
  const auto axes = site.has(3) ? site.integers(3) : counting_up(rank);
  if (!axes || !all_numbers(*axes)) return Ints(2 * rank, kAnyInteger);
  const Ints pads = site.list(1, "pads", 11).value_or(Ints(2 * axes->size(), kAnyInteger));
  if (pads.size() != 2 * axes->size())
    fail(ErrorCode::kValue, "pads has {} entries, but needs 2 for each of {} axes", pads.size(),
         axes->size());
  Ints amounts(2 * rank, 0);
  size_t i = 0;
  for (const size_t axis : checked_axes("axes", *axes, rank)) {
    amounts[2 * axis] = pads[i];
    amounts[2 * axis + 1] = pads[axes->size() + i++];
  }
  return amounts;
}

void infer_pad(Site& site) {
  if (site.shape(0) == nullptr) return;
  const Ints amounts = pad_amounts(site);
  Shape& shape = site.results[0].shape.emplace(*site.shape(0));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = add(shape[axis], add(amounts[2 * axis], amounts[2 * axis + 1]));
    if (is_number(shape[axis]) && shape[axis] < 0)
      fail(ErrorCode::kValue, "pads would crop axis {} to {} entries", axis, shape[axis]);
  }
}

Attribute pad_value(const Site& site) {
  std::optional<Tensor> value = site.constant(2);
  if (const auto attribute = site.attributes().attribute("value")) {
    for_each_field(*attribute, [&](const Field& field) {
      if (field.tag == AttributeProto::kFloat)
        value = compute::cast(Tensor::scalar(field.real()), site.dtype(0));
    });
  }
  if (site.has(2) && !value) fail(ErrorCode::kValue, "its value is not constant");
  return value && value->size() > 0 ? Attribute(reshape(*value, {})) : Attribute(0);
}

Steps lower_pad(const Site& site) {
  const Shape& x = *site.shape(0);
  const std::string_view mode = site.attributes().word("mode", "constant");
  if (mode != "constant" && mode != "edge" && mode != "reflect" && mode != "wrap")
    fail(ErrorCode::kValue, "mode is {:?}, but must be constant, edge, reflect or wrap", mode);
  Ints amounts = pad_amounts(site);
  Ints starts;
  Ints stops;
  for (size_t axis = 0; axis < x.size(); ++axis) {
    int64_t& before = amounts[2 * axis];
    int64_t& after = amounts[2 * axis + 1];
    if (mode != "constant" && std::min(before, after) < 0 && std::max(before, after) > 0)
      site.runtimes_differ_on("cropping and extending one axis");
    const int64_t start = before < -x[axis] ? x[axis] : std::max<int64_t>(-before, 0);
    const int64_t kept =
        std::max<int64_t>(x[axis] - start + std::clamp<int64_t>(after, -x[axis], 0), 0);
    if (kept == 0) site.runtimes_differ_on("padding what is empty");
    if ((mode == "reflect" || mode == "wrap") && std::max(before, after) >= kept)
      site.runtimes_differ_on("padding that is wider than its axis");
    starts.push_back(start);
    stops.push_back(start + kept);
    before = kept == 0 ? 0 : std::max<int64_t>(before, 0);
    after = site.result_shape()[axis] - kept - before;
  }
  Steps steps;
  if (!std::ranges::equal(stops, x) || std::ranges::count(starts, 0) != std::ssize(x))
    steps = Steps().then("slice", {starts, stops});
  return std::move(steps).then(
      "pad", {x.empty() ? Attribute(0) : Attribute(amounts), mode, pad_value(site)});
}

}  // namespace

std::optional<std::vector<SliceBounds>> slice_bounds(const Site& site) {
  if (!site.has_list(1, "starts", 10) || !site.has_list(2, "ends", 10))
    fail(ErrorCode::kValue, "its starts or ends are missing");
  const auto starts = site.list(1, "starts", 10);
  auto axes = site.list(3, "axes", 10);
  if (!site.has_list(3, "axes", 10) && starts) axes = counting_up(starts->size());
  if (!axes || !all_numbers(*axes)) return std::nullopt;
  const Ints unknown(axes->size(), kAnyInteger);
  const Ints lists[] = {starts.value_or(unknown), site.list(2, "ends", 10).value_or(unknown),
                        site.has(4) ? site.integers(4).value_or(unknown) : Ints(axes->size(), 1)};
  if (std::ranges::any_of(lists, [&](const Ints& list) { return list.size() != axes->size(); }))
    fail(ErrorCode::kValue, "starts, ends, axes and steps must have the same length");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < axes->size(); ++i) {
    if (lists[2][i] == 0)
      fail(ErrorCode::kValue, "steps[{}] is 0, but must be above or below it", i);
    bounds.push_back({(*axes)[i], lists[0][i], lists[1][i], lists[2][i]});
  }
  return bounds;
}

std::pair<int64_t, int64_t> start_and_count(int64_t extent, const SliceBounds& bounds) {
  if (extent == 0) return {0, 0};
  // Python lets a backward slice start before the axis, and so be empty. ONNX starts it at 0.
  const builtin::Span span(extent, std::max(bounds.start, -extent),
                           std::max(bounds.end, kOpenEnd + 1), bounds.step);
  return {span.start, span.count};
}

bool runtimes_differ_on(const SliceBounds& bounds) {
  // ONNX Runtime reads these two ends as "to the far end, whichever way the slice goes".
  return is_number(bounds.step) && bounds.step < 0 &&
         (bounds.end == INT64_MAX || bounds.end == INT32_MAX);
}

void add_slices(Meanings& meanings) {
  meanings.add({"Slice"}, {infer_slice, 1, lower_slice});
  meanings.add({"Split"}, {infer_split, 1, lower_split});
  meanings.add({"Pad"}, {infer_pad, 1, lower_pad});
}

}  // namespace restride::onnx
