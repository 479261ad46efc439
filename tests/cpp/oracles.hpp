#pragma once

#include <algorithm>

#include "support.hpp"

// What each operator means, as an index loop.
namespace restride::test {

/// Mostly small, and now and then large enough for tiles, threads and every kernel.
inline TensorType random_type(Random& random, int64_t lowest_rank) {
  const DType type = random.data_type();
  const int64_t bytes = random.choose<int64_t>({100, 3'000, 20'000, 20'000, 100'000, 600'000});
  const int64_t rank =
      std::max(lowest_rank, random.choose<int64_t>({0, 1, 2, 2, 2, 3, 3, 4, 5, 8}));
  return {type, random.shape(rank, std::min<int64_t>(bytes / type.width, 150'000))};
}

inline Ints random_axes(Random& random, size_t rank) {
  Ints axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (random.one_in(2)) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

inline std::vector<Byte> reversed(const Tensor& x, const Ints& axes) {
  return index_loop(x, x.shape(), [&](Ints position) {
    for (const int64_t axis : axes) position[axis] = x.shape()[axis] - 1 - position[axis];
    return position;
  });
}

inline std::vector<Byte> reversed_sequences(const Tensor& x, const Tensor& lengths, int64_t seq,
                                            int64_t batch) {
  return index_loop(x, x.shape(), [&](Ints position) {
    const int64_t length = integer_at(lengths, {position[batch]});
    if (position[seq] < length) position[seq] = length - 1 - position[seq];
    return position;
  });
}

inline std::vector<Byte> gathered(const Tensor& x, const Tensor& indices, int64_t axis,
                                  int64_t batch_dims = 0, std::string_view mode = "raise") {
  const int64_t extent = x.shape()[axis];
  const int64_t after = axis + std::ssize(indices.shape()) - batch_dims;
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.append(indices.shape().begin() + batch_dims, indices.shape().end());
  shape.append(x.shape().begin() + axis + 1, x.shape().end());
  return index_loop(x, shape, [&](const Ints& position) {
    Ints in_indices(position.begin(), position.begin() + batch_dims);
    in_indices.append(position.begin() + axis, position.begin() + after);
    const int64_t index = integer_at(indices, in_indices);
    Ints source(position.begin(), position.begin() + axis);
    source.push_back(mode == "clip" ? std::clamp<int64_t>(index, 0, extent - 1)
                                    : (index % extent + extent) % extent);
    source.append(position.begin() + after, position.end());
    return source;
  });
}

inline std::vector<std::vector<Byte>> unpacked(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.erase(axis);
  std::vector<std::vector<Byte>> parts;
  for (int64_t part = 0; part < x.shape()[axis]; ++part) {
    parts.push_back(index_loop(x, shape, [&](Ints position) {
      position.insert(axis, part);
      return position;
    }));
  }
  return parts;
}

}  // namespace restride::test
