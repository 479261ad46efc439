// An operator of the program's own. It holds no loop over data, and gets the library's kernels,
// threads and handling of `out`.

#include <algorithm>
#include <iostream>
#include <restride/restride.hpp>
#include <vector>

namespace rs = restride;

namespace {

size_t axis_of(std::span<const rs::Attribute> attributes, size_t rank) {
  return rs::checked_axis("axis", attributes[0].as_int(), rank);
}

void shape_function(const rs::Signature& call, rs::TensorTypes& results) {
  rs::TensorType& result = results.emplace_back(call.input(0));
  int64_t& extent = result.shape[axis_of(call.attributes, result.shape.size())];
  extent = rs::is_known(extent) ? (extent + 1) / 2 : rs::kUnknown;
}

void describe(const rs::Arguments& call, rs::Work& work) {
  const rs::Tensor& x = call.input(0);
  rs::Move& move = work.add_copy(call.outputs[0], x);
  move.axes[axis_of(call.attributes, x.rank())].src_stride *= 2;
}

}  // namespace

int main() {
  rs::register_operator({.name = "every_other",
                         .summary = "Keeps the even positions along an axis.",
                         .inputs = {{"x"}},
                         .attributes = {{"axis", rs::AttributeSpec::Kind::kInt, -1}},
                         .shape_function = shape_function,
                         .describe = describe});

  const rs::Operator& op = rs::find_operator("every_other");
  const auto x = rs::Tensor::of({1, 2, 3, 4, 5});
  std::cout << op.explain({x});
  const rs::Tensor y = op.run({x}, {{"axis", 0}})[0];
  return std::ranges::equal(y.elements<const int>(), std::vector{1, 3, 5}) ? 0 : 1;
}
