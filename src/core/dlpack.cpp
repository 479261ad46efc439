#include "core/dlpack.hpp"

#include <array>

#include "core/fail.hpp"

namespace restride {
namespace {

using Kind = DType::Kind;

// By DLPack's type code, also those that are newer than the oldest header that we build with.
constexpr std::array kKinds = {Kind::kInt,    Kind::kUInt,    Kind::kFloat, Kind::kOpaque,
                               Kind::kOpaque, Kind::kComplex, Kind::kBool};
constexpr std::array<const char*, 18> kLabels = {
    nullptr,         nullptr,           nullptr,           nullptr,           "bfloat16",
    nullptr,         nullptr,           "float8_e3m4",     "float8_e4m3",     "float8_e4m3b11fnuz",
    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",     "float8_e5m2fnuz", "float8_e8m0fnu",
    nullptr,         nullptr,           "float4_e2m1fn_x2"};
constexpr uint8_t kFloat4 = 17;

DLDataType with_width(size_t code, int64_t width) {
  const uint16_t lanes = code == kFloat4 ? 2 : 1;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * width / lanes), lanes};
}

}  // namespace

DType dtype_from_dlpack(DLDataType type) {
  const int64_t bits = int64_t{type.bits} * type.lanes;
  if (bits == 0 || bits % 8 != 0)
    fail(ErrorCode::kType, "an element has {} bits, but needs a whole number of bytes", bits);
  if (type.code >= kLabels.size() || type.lanes != (type.code == kFloat4 ? 2 : 1))
    return DType::opaque(bits / 8);
  DType dtype(type.code < kKinds.size() ? kKinds[type.code] : Kind::kOpaque, bits / 8);
  dtype.label = kLabels[type.code];
  return dtype;
}

DLDataType to_dlpack(DType type) {
  if (type == DType::opaque(type.width) && type.width <= UINT16_MAX)
    return {kDLOpaqueHandle, 8, static_cast<uint16_t>(type.width)};
  for (size_t code = 0; code < kLabels.size() && type.width > 0 && type.width < 32; ++code) {
    if (dtype_from_dlpack(with_width(code, type.width)) == type)
      return with_width(code, type.width);
  }
  fail(ErrorCode::kType, "DLPack has no type {}", type.name());
}

DType dtype_named(std::string_view name) {
  for (size_t code = 0; code < kLabels.size(); ++code) {
    for (int64_t width = 1; width <= 16; width *= 2) {
      const DType type = dtype_from_dlpack(with_width(code, width));
      if (type.name() == name && (code != kDLBfloat || width == 2)) return type;
    }
  }
  fail(ErrorCode::kType, "{} is no plain type", name);
}

TensorType type_of(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > static_cast<int>(kMaxRank) ||
      (tensor.ndim > 0 && tensor.shape == nullptr))
    fail(ErrorCode::kValue, "a tensor has rank {}, but needs one from 0 to {}, and a shape",
         tensor.ndim, kMaxRank);
  return {dtype_from_dlpack(tensor.dtype), {tensor.shape, tensor.shape + tensor.ndim}};
}

Strides strides_of(const DLTensor& tensor, const TensorType& type) {
  byte_size(type);
  if (tensor.strides == nullptr) return contiguous_strides(type);
  Strides strides;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] > 1 &&
        __builtin_mul_overflow(tensor.strides[axis], type.dtype.width, &strides.emplace_back(0)))
      fail(ErrorCode::kValue, "the stride {} overflows", tensor.strides[axis]);
    strides.resize(axis + 1, 0);
  }
  return strides;
}

Tensor view_of(const DLTensor& tensor) {
  TensorType type = type_of(tensor);
  Strides strides = strides_of(tensor, type);
  Byte* data =
      tensor.data == nullptr ? nullptr : static_cast<Byte*>(tensor.data) + tensor.byte_offset;
  const DLDeviceType place = tensor.device.device_type;
  const bool on_gpu = place == kDLCUDA || place == kDLCUDAManaged;
  if (on_gpu ? tensor.device.device_id < 0 : place != kDLCPU && place != kDLCUDAHost)
    fail(ErrorCode::kValue,
         "a tensor is on a device of type {}, but must be on the CPU or a CUDA GPU",
         static_cast<int>(place));
  Tensor view(data, std::move(type), std::move(strides));
  if (on_gpu) view = view.on_device(tensor.device.device_id);
  return view;
}

}  // namespace restride
