#include "restride/ops/attribute.hpp"
#include "core/format.hpp"

namespace restride {

std::string Attribute::to_string() const {
  if (is_none()) return "None";
  if (is_word()) return formatted("{:?}", as_word());
  if (is_element()) {
    const Tensor& element = as_element();
    const std::span bytes(element.data(), element.size() == 1 ? element.dtype().width : 0);
    return formatted("{} of bytes {:02x}", element.dtype().name(), fmt::join(bytes, " "));
  }
  std::vector<std::string> items;
  for (const int64_t item : as_ints()) {
    items.push_back(item == kOpenEnd  ? "None"
                    : is_symbol(item) ? extent_to_string(item)
                                      : std::to_string(item));
  }
  if (is_int()) return items[0];
  return formatted("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

}  // namespace restride
