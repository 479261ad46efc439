// Two elements share a byte when the difference of their addresses, a sum of stride * steps over
// the axes, falls within an element's width of zero. The search takes strides from large to small,
// and tries only the step counts that the remaining axes could still make up for. Ordinary views
// leave one or two candidates on each axis.

#include "core/overlap.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.hpp"

namespace restride {
namespace {

/// Adds `stride * steps` to the sum, for any `steps` from 0 to `most`.
struct Term {
  int64_t stride;
  int64_t most;
};

class Search {
 public:
  /// The sum must come to lie in `low..high`.
  Search(int64_t low, int64_t high) : low_(low), high_(high) {}

  /// Allows `stride * steps` for `first <= steps <= last`.
  void add(int64_t stride, int64_t first, int64_t last) {
    const int64_t least = std::min(stride * first, stride * last);
    low_ -= least;
    high_ -= least;
    if (stride == 0 || first == last) return;
    stride = std::abs(stride);
    reach_ += stride * (last - first);
    Term* place = std::ranges::find_if(terms_, [&](const Term& t) { return t.stride <= stride; });
    if (place != terms_.end() && place->stride == stride) {
      place->most += last - first;
    } else {
      terms_.insert(place - terms_.begin(), {stride, last - first});
    }
  }

  bool solvable() { return solvable(0, low_, high_, reach_); }

 private:
  bool solvable(size_t next, int64_t low, int64_t high, int64_t reach) {
    if (high < 0 || low > reach) return false;
    if (next == terms_.size() || --budget_ < 0) return true;
    const auto [stride, most] = terms_[next];
    const int64_t rest = reach - stride * most;
    const int64_t last = std::min(most, high / stride);
    for (int64_t steps = low > rest ? ceil_div(low - rest, stride) : 0; steps <= last; ++steps) {
      if (solvable(next + 1, low - steps * stride, high - steps * stride, rest)) return true;
    }
    return false;
  }

  SmallVector<Term, 8> terms_;
  int64_t low_;
  int64_t high_;
  int64_t reach_ = 0;
  int64_t budget_ = int64_t{1} << 24;
};

bool has_no_bytes(const Tensor& tensor) { return tensor.size() == 0 || tensor.dtype().width == 0; }

/// A tensor's lowest address and the one past its highest.
struct Hull {
  int64_t begin;
  int64_t end;
  const Tensor* tensor;
};

Hull hull_of(const Tensor& tensor) {
  const int64_t address = distance(nullptr, tensor.data());
  const auto [below, above] = reach_of(tensor.type(), tensor.strides());
  return {address - below, address + above, &tensor};
}

/// Whether `tensors` are evenly spaced slices of one tensor, such as the columns of a matrix.
bool evenly_spaced(std::span<const Tensor> tensors, int64_t spacing) {
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].type() != tensors[0].type() || tensors[i].strides() != tensors[0].strides() ||
        distance(tensors[i - 1].data(), tensors[i].data()) != spacing) {
      return false;
    }
  }
  return true;
}

bool overlaps_itself(const Shape& shape, const Strides& strides, int64_t width) {
  // Two positions first differ on some axis, and either can be taken as the later one.
  for (size_t first = 0; first < shape.size(); ++first) {
    if (shape[first] == 1) continue;
    Search search(1 - width, width - 1);
    search.add(strides[first], 1, shape[first] - 1);
    for (size_t axis = first + 1; axis < shape.size(); ++axis) {
      search.add(strides[axis], 1 - shape[axis], shape[axis] - 1);
    }
    if (search.solvable()) return true;
  }
  return false;
}

}  // namespace

Reach reach_of(const TensorType& type, const Strides& strides) {
  Reach reach{0, type.dtype.width};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (type.shape[axis] == 0 || type.dtype.width == 0) return {};
    const int64_t bytes = strides[axis] * (type.shape[axis] - 1);
    bytes < 0 ? reach.below -= bytes : reach.above += bytes;
  }
  return reach;
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (has_no_bytes(a) || has_no_bytes(b)) return false;
  const Hull hull_a = hull_of(a);
  const Hull hull_b = hull_of(b);
  if (hull_a.end <= hull_b.begin || hull_b.end <= hull_a.begin) return false;
  const int64_t gap = distance(a.data(), b.data());
  Search search(gap + 1 - a.dtype().width, gap + b.dtype().width - 1);
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    search.add(a.strides()[axis], 0, a.shape()[axis] - 1);
  }
  for (size_t axis = 0; axis < b.rank(); ++axis) {
    search.add(-b.strides()[axis], 0, b.shape()[axis] - 1);
  }
  return search.solvable();
}

bool lies_within(const Byte* byte, const Tensor& tensor) {
  const Hull hull = hull_of(tensor);
  return distance(nullptr, byte) >= hull.begin && distance(nullptr, byte) < hull.end;
}

bool overlaps_itself(const Tensor& tensor) {
  return !has_no_bytes(tensor) &&
         overlaps_itself(tensor.shape(), tensor.strides(), tensor.dtype().width);
}

bool any_overlap(std::span<const Tensor> tensors) {
  if (tensors.size() < 2) return false;
  // Interleaved slices all have intersecting hulls, and comparing pairs would be quadratic.
  const int64_t spacing = distance(tensors[0].data(), tensors[1].data());
  if (!has_no_bytes(tensors[0]) && evenly_spaced(tensors, spacing)) {
    Shape shape = tensors[0].shape();
    Strides strides = tensors[0].strides();
    shape.push_back(std::ssize(tensors));
    strides.push_back(spacing);
    return overlaps_itself(shape, strides, tensors[0].dtype().width);
  }
  Vector<Hull> hulls;
  for (const Tensor& tensor : tensors) {
    if (!has_no_bytes(tensor)) hulls.push_back(hull_of(tensor));
  }
  std::ranges::sort(hulls, {}, &Hull::begin);
  for (size_t i = 0; i < hulls.size(); ++i) {
    for (size_t j = i + 1; j < hulls.size() && hulls[j].begin < hulls[i].end; ++j) {
      if (overlap(*hulls[i].tensor, *hulls[j].tensor)) return true;
    }
  }
  return false;
}

}  // namespace restride
