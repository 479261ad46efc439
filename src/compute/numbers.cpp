#include "compute/numbers.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/fail.hpp"
#include "kernels/cpu/kernels.hpp"

namespace restride::compute {
namespace {

template <class T>
T load(const Byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <class T>
void store(T value, Byte* element) {
  std::memcpy(element, &value, sizeof(T));
}

double from_half(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction == 0 ? HUGE_VAL : std::nan(""))
                      : exponent == 0 ? fraction * 0x1p-24
                                      : (1024 + fraction) * 0x1p-25 * (int64_t{1} << exponent);
  return bits >> 15 != 0 ? -size : size;
}

/// Drops the bits that do not fit. Not for NaN.
uint16_t to_half(float value) {
  const float size = std::abs(value);
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (size > 65504.0F) return sign | 0x7C00;
  if (size < 0x1p-14F) return sign | static_cast<uint32_t>(size * 0x1p24F);
  return sign | ((std::bit_cast<uint32_t>(size) >> 13) - ((127 - 15) << 10));
}

}  // namespace

void refuse_inexact(std::string_view what) {
  fail(ErrorCode::kValue, "runtimes differ on {}", what);
}

bool is_float(DType type) {
  if (type == kFloat16 || type == kBFloat16 || type == kFloat32 || type == kFloat64) return true;
  if (!type.is_integer() && type != kBool)
    fail(ErrorCode::kType, "there is no arithmetic on {}", type.name());
  return false;
}

Wide load_whole(DType type, const Byte* element) {
  if (type.kind == DType::Kind::kBool) return *element != 0 ? 1 : 0;
  const int64_t value = cpu::load_integer(type, element);
  return type.kind == DType::Kind::kUInt ? Wide{static_cast<uint64_t>(value)} : Wide{value};
}

bool fits(DType type, Wide value) {
  const Wide count = Wide{1} << (type.kind == DType::Kind::kBool ? 1 : 8 * type.width);
  const Wide lowest = type.kind == DType::Kind::kInt ? -count / 2 : 0;
  return value >= lowest && value < lowest + count;
}

void store_whole(DType type, Wide value, Byte* element) {
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(element, &value, type.width);
}

double load_float(DType type, const Byte* element) {
  if (type.width == 4) return load<float>(element);
  if (type.width == 8) return load<double>(element);
  if (type.kind == DType::Kind::kFloat) return from_half(load<uint16_t>(element));
  return std::bit_cast<float>(uint32_t{load<uint16_t>(element)} << 16);
}

void store_float(DType type, double value, Byte* element) {
  if (std::isnan(value)) refuse_inexact("the bits of a NaN");
  if (type.width == 8) return store(value, element);
  const auto single = static_cast<float>(value);
  if (type.width == 4) return store(single, element);
  store(type == kFloat16 ? to_half(single)
                         : static_cast<uint16_t>(std::bit_cast<uint32_t>(single) >> 16),
        element);
  // ONNX Runtime skips this rounding where the next node computes in float32 anyway.
  if (load_float(type, element) != value) refuse_inexact("rounding to 16 bits");
}

Cursor::Cursor(const Tensor& tensor, const Shape& shape)
    : data_(tensor.data()), shape_(shape), strides_(shape.size(), 0), position_(shape.size(), 0) {
  const auto refuse = [&] {
    fail(ErrorCode::kValue, "shape {} does not broadcast to {}", to_string(tensor.shape()),
         to_string(shape));
  };
  if (tensor.rank() > shape.size()) refuse();
  for (size_t axis = 0, at = shape.size() - tensor.rank(); axis < tensor.rank(); ++axis, ++at) {
    if (tensor.shape()[axis] == 1) continue;
    if (tensor.shape()[axis] != shape[at]) refuse();
    strides_[at] = tensor.strides()[axis];
  }
}

}  // namespace restride::compute
