#include <cmath>

#include "compute/compute.hpp"
#include "compute/numbers.hpp"

namespace restride::compute {
namespace {

void convert(Wide value, DType to, bool to_float, Byte* element) {
  if (!to_float) return store_whole(to, to == kBool ? Wide{value != 0} : value, element);
  // Rounded once, straight to the type.
  store_float(to, to.width == 4 ? static_cast<float>(value) : static_cast<double>(value), element);
}

void convert(double value, DType to, bool to_float, Byte* element) {
  if (to_float) return store_float(to, value, element);
  if (to == kBool && !std::isnan(value)) return store_whole(to, value != 0 ? 1 : 0, element);
  if (!(std::abs(value) < 0x1p64) || !fits(to, static_cast<Wide>(value)))
    refuse_inexact("a float that is out of an integer's range");
  store_whole(to, static_cast<Wide>(value), element);
}

}  // namespace

Tensor cast(const Tensor& x, DType to) {
  const DType from = x.dtype();
  const bool from_float = is_float(from);
  const bool to_float = is_float(to);
  Cursor cursor(x, x.shape());
  return generate({to, x.shape()}, [&](Byte* element) {
    from_float ? convert(load_float(from, cursor.next()), to, to_float, element)
               : convert(load_whole(from, cursor.next()), to, to_float, element);
  });
}

}  // namespace restride::compute
