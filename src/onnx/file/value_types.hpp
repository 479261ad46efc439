#pragma once

#include <string>
#include <string_view>

#include "restride/graph/nodes.hpp"

// The types that a `ValueInfoProto` declares.
namespace restride::onnx {

ValueType declared_type(std::string_view value_info);

/// Throws where ONNX has no such element type.
std::string encode_value_info(std::string_view name, const ValueType& type);

bool contradicts(std::string_view value_info, const ValueType& type);

/// The same declaration, with the numbers of `shape` in it.
std::string with_known_extents(std::string_view value_info, const Shape& shape);

}  // namespace restride::onnx
