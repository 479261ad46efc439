#pragma once

#include <fmt/core.h>

#include <utility>

#include "restride/core/error.hpp"

namespace restride {

/// Out of line and cold, so that a check costs its caller one predicted branch.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace restride
