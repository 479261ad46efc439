#include "restride/ops/attribute.hpp"

#include <fmt/format.h>

namespace restride {

std::string Attribute::to_string() const {
  if (is_none()) return "None";
  if (is_int()) return std::to_string(as_int());
  if (is_word()) return fmt::format("{:?}", as_word());
  return fmt::format("({}{})", fmt::join(as_ints(), ", "), as_ints().size() == 1 ? "," : "");
}

}  // namespace restride
