// What each operator means, as the source of each position of its result.

#include "links.hpp"
#include "oracles.hpp"

namespace restride::test {
namespace {

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

int64_t flat_of(const Ints& position, const Shape& shape) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + position[axis];
  return flat;
}

Ints position_of(int64_t flat, const Shape& shape) {
  Ints position = shape;
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    position[axis] = flat % shape[axis];
  return position;
}

int64_t padded_source(int64_t at, int64_t extent, std::string_view mode) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(at, 0, extent - 1);
  if (mode == "wrap") return modulo(at, extent);
  const int64_t repeated_end = mode == "symmetric" ? 1 : 0;
  while (at < 0 || at >= extent)
    at = at < 0 ? -at - repeated_end : 2 * (extent - 1) + repeated_end - at;
  return at;
}

const Byte* source_of(const Link& link, const Tensor& x, const Shape& shape, Ints at) {
  const std::string_view op = link.op;
  const auto number = [&](const char* name) { return link.attributes.find(name)->second.as_int(); };
  const auto list = [&](const char* name) { return link.attributes.find(name)->second.as_ints(); };
  const Shape& from = x.shape();
  if (op == "transpose") {
    const Ints given = at;
    for (size_t axis = 0; axis < at.size(); ++axis) at[list("perm")[axis]] = given[axis];
  } else if (op == "reshape" || op == "copy") {
    at = position_of(flat_of(at, shape), from);
  } else if (op == "tile" || op == "broadcast_to") {
    while (at.size() > from.size()) at.erase(0);
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] %= from[axis];
  } else if (op == "roll" && link.attributes.find("axis")->second.is_none()) {
    at = position_of(modulo(flat_of(at, shape) - number("shift"), x.size()), from);
  } else if (op == "roll") {
    for (const int64_t axis : list("axis"))
      at[axis] = modulo(at[axis] - number("shift"), from[axis]);
  } else if (op == "concat" || op == "pack") {
    int64_t& place = at[number("axis")];
    const int64_t extent = op == "pack" ? 1 : from[number("axis")];
    const Tensor& part = place < extent ? x : link.more_inputs[place / extent - 1];
    place %= extent;
    if (op == "pack") at.erase(number("axis"));
    return element_at(part, at);
  } else if (op == "split") {
    at[number("axis")] += list("sections")[0];
  } else if (op == "unpack") {
    at.insert(number("axis"), from[number("axis")] - 1);
  } else if (op == "slice") {
    at[number("axes")] = number("starts") + at[number("axes")] * number("steps");
  } else if (op == "pad") {
    const std::string& mode = link.attributes.find("mode")->second.as_word();
    for (size_t axis = 0; axis < at.size(); ++axis) {
      at[axis] -= list("pads")[2 * axis];
      if (mode == "constant" && (at[axis] < 0 || at[axis] >= from[axis]))
        return link.attributes.find("value")->second.as_element().data();
      at[axis] = padded_source(at[axis], from[axis], mode);
    }
  } else if (op == "gather_elements") {
    at[number("axis")] = modulo(integer_at(link.more_inputs[0], at), from[number("axis")]);
  } else if (op == "gather_nd") {
    const int64_t tuple = at[0];
    at.erase(0);
    for (int64_t axis = 0; axis < link.more_inputs[0].shape()[1]; ++axis)
      at.insert(axis, modulo(integer_at(link.more_inputs[0], {tuple, axis}), from[axis]));
  }
  return element_at(x, at);
}

}  // namespace

Tensor by_index_loop(const Link& link, const Tensor& x) {
  std::vector<TensorType> types = {x.type()};
  for (const Tensor& more : link.more_inputs) types.push_back(more.type());
  const TensorType type = find_operator(link.op).infer(types, link.attributes).back();
  const std::string_view op = link.op;
  const auto attribute = [&](const char* name) -> const Attribute& {
    return link.attributes.find(name)->second;
  };
  std::vector<Byte> bytes;
  if (op == "reverse") {
    bytes = reversed(x, {attribute("axis").as_ints().begin(), attribute("axis").as_ints().end()});
  } else if (op == "gather") {
    bytes = gathered(x, link.more_inputs[0], attribute("axis").as_int());
  } else if (op == "reverse_sequence") {
    bytes = reversed_sequences(x, link.more_inputs[0], attribute("seq_axis").as_int(),
                               attribute("batch_axis").as_int());
  } else {
    for_each_position(type.shape, [&](const Ints& position) {
      const Byte* element = source_of(link, x, type.shape, position);
      bytes.insert(bytes.end(), element, element + x.dtype().width);
    });
  }
  Tensor result(type);
  std::ranges::copy(bytes, result.mutable_data());
  return result;
}

}  // namespace restride::test
