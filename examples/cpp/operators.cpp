// The four operators on a padded batch of token ids.

#include <algorithm>
#include <iostream>
#include <restride/restride.hpp>
#include <vector>

namespace rs = restride;

namespace {

bool show(const char* label, const rs::Tensor& tensor, const std::vector<int>& expected) {
  std::cout << label << ' ' << rs::to_string(tensor.shape()) << ':';
  for (const int value : tensor.elements<const int>()) std::cout << ' ' << value;
  std::cout << '\n';
  return std::ranges::equal(tensor.elements<const int>(), expected);
}

}  // namespace

int main() {
  std::vector<int> tokens = {1, 2, 3, 0,  //
                             4, 5, 0, 0};
  const auto batch = rs::Tensor::view(tokens.data(), {2, 4});  // No copy.
  const auto lengths = rs::Tensor::of({3, 2});

  const rs::Tensor backwards = rs::reverse_sequence(batch, lengths, /*seq_axis=*/1);
  bool right = show("backwards", backwards, {3, 2, 1, 0, 5, 4, 0, 0});
  right &= show("columns 1 and 0", rs::gather(batch, rs::Tensor::of({1, 0}), 1), {2, 1, 5, 4});
  right &= show("second row", rs::unpack(batch)[1], {4, 5, 0, 0});

  rs::reverse(batch, 0, /*out=*/batch);
  right &= show("rows swapped in place", batch, {4, 5, 0, 0, 1, 2, 3, 0});

  try {
    rs::reverse_sequence(batch, rs::Tensor::of({3, 9}), 1);
    return 1;
  } catch (const rs::Error& error) {
    std::cout << error.what() << '\n';
  }
  return right ? 0 : 1;
}
