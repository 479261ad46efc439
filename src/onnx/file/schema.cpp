#include "onnx/file/schema.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "restride/graph/nodes.hpp"

namespace restride::onnx {
namespace {

constexpr ElementType whole(DType dtype, uint32_t field = TensorProto::kInt32Data) {
  return {dtype, static_cast<int>(8 * dtype.width), field};
}

constexpr ElementType packed(const char* name, int bits) {
  return {DType::opaque(0, name), bits, TensorProto::kInt32Data};
}

// The labels are the names that ml_dtypes gives these types.
constexpr std::array kElementTypes = {
    ElementType{kUnknownDType, 0, 0},
    whole(kFloat32, TensorProto::kFloatData),
    whole(kUInt8),
    whole(kInt8),
    whole(kUInt16),
    whole(kInt16),
    whole(kInt32),
    whole(kInt64, TensorProto::kInt64Data),
    ElementType{DType::opaque(0, "string"), 0, TensorProto::kStringData},
    whole(kBool),
    whole(kFloat16),
    whole(kFloat64, TensorProto::kDoubleData),
    whole(kUInt32, TensorProto::kUInt64Data),
    whole(kUInt64, TensorProto::kUInt64Data),
    whole(kComplex64, TensorProto::kFloatData),
    whole(kComplex128, TensorProto::kDoubleData),
    whole(kBFloat16),
    whole(DType::opaque(1, "float8_e4m3fn")),
    whole(DType::opaque(1, "float8_e4m3fnuz")),
    whole(DType::opaque(1, "float8_e5m2")),
    whole(DType::opaque(1, "float8_e5m2fnuz")),
    packed("uint4", 4),
    packed("int4", 4),
    packed("float4_e2m1fn", 4),
    whole(DType::opaque(1, "float8_e8m0fnu")),
    packed("uint2", 2),
    packed("int2", 2),
};

}  // namespace

ElementType element_type(int64_t code) {
  return kElementTypes[code > 0 && code < std::ssize(kElementTypes) ? code : 0];
}

int64_t code_of(DType type) {
  const auto* found = std::ranges::find(kElementTypes, type, &ElementType::dtype);
  if (found == kElementTypes.end() || found == kElementTypes.begin())
    fail(ErrorCode::kType, "ONNX has no type {}", type.name());
  return found - kElementTypes.begin();
}

}  // namespace restride::onnx
