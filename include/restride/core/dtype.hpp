#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace restride {

/// An element type. Data is only ever moved, so its width is all that kernels see; the kind matters
/// for indices, for lengths and in messages.
struct DType {
  enum class Kind : uint8_t { kBool, kInt, kUInt, kFloat, kComplex, kOpaque };

  constexpr DType() = default;
  constexpr DType(Kind kind, int64_t width, bool byte_swapped = false)
      : width(width), kind(kind), byte_swapped(byte_swapped) {}

  /// Any other type of fixed size: float8, strings, records. Types of one width are told apart by
  /// `label`, which must never be freed.
  static constexpr DType opaque(int64_t width, const char* label = nullptr) {
    DType type(Kind::kOpaque, width);
    type.label = label;
    return type;
  }

  constexpr bool is_integer() const { return kind == Kind::kInt || kind == Kind::kUInt; }

  /// The label, or else the kind and the number of bits: "float32", "opaque96".
  std::string name() const;

  friend constexpr bool operator==(const DType& a, const DType& b) {
    return a.width == b.width && a.kind == b.kind && a.byte_swapped == b.byte_swapped &&
           (a.label != nullptr && b.label != nullptr ? std::string_view(a.label) == b.label
                                                     : a.label == b.label);
  }

  int64_t width = 1;  ///< Bytes per element.
  const char* label = nullptr;
  Kind kind = Kind::kOpaque;
  bool byte_swapped = false;  ///< Stored in the byte order that is not this machine's.
};

inline constexpr DType kBool{DType::Kind::kBool, 1};
inline constexpr DType kInt8{DType::Kind::kInt, 1};
inline constexpr DType kInt16{DType::Kind::kInt, 2};
inline constexpr DType kInt32{DType::Kind::kInt, 4};
inline constexpr DType kInt64{DType::Kind::kInt, 8};
inline constexpr DType kUInt8{DType::Kind::kUInt, 1};
inline constexpr DType kUInt16{DType::Kind::kUInt, 2};
inline constexpr DType kUInt32{DType::Kind::kUInt, 4};
inline constexpr DType kUInt64{DType::Kind::kUInt, 8};
inline constexpr DType kFloat16{DType::Kind::kFloat, 2};
inline constexpr DType kFloat32{DType::Kind::kFloat, 4};
inline constexpr DType kFloat64{DType::Kind::kFloat, 8};
inline constexpr DType kBFloat16 = DType::opaque(2, "bfloat16");
inline constexpr DType kComplex64{DType::Kind::kComplex, 8};
inline constexpr DType kComplex128{DType::Kind::kComplex, 16};

/// The type of `T`. A struct is opaque.
template <class T>
requires std::is_trivially_copyable_v<T>
constexpr DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if (std::is_same_v<Plain, bool>) return kBool;
  if (std::is_same_v<Plain, std::complex<float>>) return kComplex64;
  if (std::is_same_v<Plain, std::complex<double>>) return kComplex128;
  if (std::is_floating_point_v<Plain>) return {DType::Kind::kFloat, sizeof(T)};
  if (std::is_signed_v<Plain>) return {DType::Kind::kInt, sizeof(T)};
  if (std::is_unsigned_v<Plain>) return {DType::Kind::kUInt, sizeof(T)};
  return DType::opaque(sizeof(T));
}

}  // namespace restride
