#include "restride/core/dtype.hpp"
#include "core/format.hpp"

#include <array>

namespace restride {

std::string DType::name() const {
  static constexpr std::array kKindNames = {"bool", "int", "uint", "float", "complex", "opaque"};
  if (label != nullptr) return label;
  if (kind == Kind::kBool) return "bool";
  return formatted("{}{}{}", byte_swapped ? "byte-swapped " : "",
                   kKindNames[static_cast<size_t>(kind)], width * 8);
}

}  // namespace restride
