// NumPy's basic indexing of a value.

#include <algorithm>

#include "core/fail.hpp"
#include "graphs.hpp"

namespace restride::python {
namespace {

/// Cut to what `int64_t` holds, as Python does in slices.
int64_t bound_from(nb::handle object) {
  if (object.is_none()) return kOpenEnd;
  const int64_t bound = PyNumber_AsSsize_t(object.ptr(), nullptr);
  if (bound == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(bound, kOpenEnd + 1);
}

int64_t position_from(nb::handle item, int64_t extent) {
  if (!PyLong_CheckExact(item.ptr()) &&
      (PyBool_Check(item.ptr()) || PyIndex_Check(item.ptr()) == 0 || is_value(item) ||
       !nb::getattr(item, "ndim", nb::int_(0)).equal(nb::int_(0)))) {
    fail(ErrorCode::kType, "a value takes integers and slices as indices, but got a {}: use gather",
         nb::inst_name(item).c_str());
  }
  const int64_t position = bound_from(item);
  if (!is_known(extent)) return position;
  if (position < -extent || position >= extent) {
    fail(ErrorCode::kIndex, "index {} is out of range for an axis of {} entries", position, extent);
  }
  return position < 0 ? position + extent : position;
}

}  // namespace

Value index_value(const Value& value, nb::handle key) {
  const std::optional<Shape>& known = value.type().shape;
  if (!known)
    fail(ErrorCode::kType, "indexing needs the rank of {:?}, which is unknown", value.name());
  const Shape& shape = *known;
  const nb::tuple items =
      PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int64_t skipped = std::ssize(shape);
  int ellipses = 0;
  for (const nb::handle item : items)
    item.is(nb::ellipsis()) ? ++ellipses : skipped -= item.is_none() ? 0 : 1;
  if (skipped < 0 || ellipses > 1)
    fail(ErrorCode::kIndex, "too many indices for a value of rank {}", shape.size());

  constexpr int64_t kNewAxis = -1;
  Ints starts, stops, steps, axes;
  Ints kept;  // For each axis of the result, the one that it comes from.
  SmallVector<std::pair<int64_t, int64_t>, 4> picks;  // An axis, and the position on it.
  int64_t axis = 0;
  for (const nb::handle item : items) {
    if (item.is_none()) {
      kept.push_back(kNewAxis);
    } else if (item.is(nb::ellipsis())) {
      for (int64_t i = 0; i < skipped; ++i) kept.push_back(axis++);
    } else if (PySlice_Check(item.ptr())) {
      const auto* range = reinterpret_cast<PySliceObject*>(item.ptr());
      starts.push_back(bound_from(range->start));
      stops.push_back(bound_from(range->stop));
      steps.push_back(bound_from(range->step));
      axes.push_back(axis);
      kept.push_back(axis++);
    } else {
      picks.push_back({axis, position_from(item, shape[axis])});
      ++axis;
    }
  }
  while (axis < std::ssize(shape)) kept.push_back(axis++);

  if (!std::ranges::all_of(shape, is_known)) {
    // No reshape can name unknown extents, so axes go and come one by one.
    Value part = slice(value, starts, stops, axes, steps);
    for (; !picks.empty(); picks.pop_back()) {
      part = gather(part, value.graph().reference(Tensor::scalar(picks.back().second)),
                    picks.back().first);
    }
    for (size_t i = 0; i < kept.size(); ++i) {
      if (kept[i] == kNewAxis) part = pack(Values{part}, i);
    }
    return part;
  }
  for (const auto& [picked, position] : picks) {
    starts.push_back(position);
    stops.push_back(position + 1);
    steps.push_back(1);
    axes.push_back(picked);
  }
  Value part = slice(value, starts, stops, axes, steps);
  if (picks.empty() && kept.size() == shape.size()) return part;
  const Shape sliced = part.type().shape.value_or(Shape{});
  for (int64_t& each : kept) each = each == kNewAxis ? 1 : sliced[each];
  return reshape(part, kept);
}

}  // namespace restride::python
