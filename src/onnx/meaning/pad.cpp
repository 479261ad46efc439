// Pad, whose rules differ from those of the library's operator.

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

void add_pad(Meanings& meanings) {
  meanings.add({"Pad"}, {.infer = infer_pad, .lower = lower_pad});
}

}  // namespace restride::onnx
