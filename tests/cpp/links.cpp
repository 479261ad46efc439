#include "links.hpp"

#include <numeric>

#include "oracles.hpp"

namespace restride::test {
namespace {

Link random_pad(Random& random, const Tensor& x) {
  Ints pads(2 * x.rank(), 0);
  for (int i = 0; i < 3; ++i) pads[random.between(0, std::ssize(pads) - 1)] = random.between(0, 9);
  const auto mode =
      random.choose<std::string_view>({"constant", "edge", "reflect", "symmetric", "wrap"});
  return {"pad", {{"pads", pads}, {"mode", mode}, {"value", guarded(random, {x.dtype(), {}})}}};
}

}  // namespace

Link random_link(Random& random, const Tensor& x) {
  const int64_t rank = std::ssize(x.shape());
  const int64_t axis = random.between(0, rank - 1);
  const int64_t extent = x.shape()[axis];
  const auto indices = [&](const Shape& shape, int64_t count) {
    return random_integers(random, kInt32, shape, -count, count - 1);
  };
  Ints perm(rank, 0);
  std::iota(perm.begin(), perm.end(), 0);
  std::shuffle(perm.begin(), perm.end(), random.engine());
  switch (random.between(0, 15)) {
    case 0:
      return {"transpose", {{"perm", perm}}};
    case 1:
      return {"reshape", {{"shape", {std::gcd(x.size(), random.between(1, 60)), -1}}}};
    case 2:
      return {"tile", {{"reps", {random.between(1, 2), random.between(1, 3)}}}};
    case 3:
      return {"roll",
              {{"shift", random.between(-99, 99)},
               {"axis", random.one_in(3) ? Attribute(std::nullopt) : Attribute(perm)}}};
    case 4: {
      Link link{random.one_in(2) ? "concat" : "pack", {{"axis", axis}}};
      const bool alike = random.one_in(2);
      for (int64_t left = random.choose({1, 1, 2}); left > 0; --left) {
        link.more_inputs.push_back(alike ? guarded(random, x.type(), x.strides())
                                         : guarded_view(random, x.type()));
      }
      return link;
    }
    case 5:
      return {"split", {{"sections", Ints{extent / 3}}, {"axis", axis}}};
    case 6:
      return {"slice",
              {{"starts", extent / 2},
               {"stops", kOpenEnd},
               {"axes", axis},
               {"steps", random.choose({1, 2, -1, -3})}}};
    case 7:
      return random_pad(random, x);
    case 8:
      return {"gather", {{"axis", axis}}, {indices({extent}, extent)}};
    case 9:
      return {"gather_elements", {{"axis", axis}}, {indices(x.shape(), extent)}};
    case 10:
      return {
          "gather_nd", {}, {indices({7, std::min<int64_t>(rank, 2)}, std::ranges::min(x.shape()))}};
    case 11:
      if (rank < 2) break;
      return {"reverse_sequence",
              {{"seq_axis", perm[0]}, {"batch_axis", perm[1]}},
              {random_integers(random, kInt64, {x.shape()[perm[1]]}, 0, x.shape()[perm[0]])}};
    case 12:
      if (rank < 2 || extent > 50) break;
      return {"unpack", {{"axis", axis}}};
    case 13:
      return {"copy", {}};
    case 14: {
      Shape shape = x.shape();
      std::ranges::replace(shape, 1, 2);
      shape.insert(0, 2);
      if (rank > 6) break;
      return {"broadcast_to", {{"shape", shape}}};
    }
    default:
      break;
  }
  return {"reverse", {{"axis", random_axes(random, rank)}}};
}

}  // namespace restride::test
