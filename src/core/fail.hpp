#pragma once

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "core/format.hpp"
#include "restride/core/error.hpp"

namespace restride {

/// Out of line and cold, so that a check costs its caller one predicted branch.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  throw Error(code, formatted(format, std::forward<Args>(args)...));
}

/// As in `cannot open "a.onnx": No such file or directory`.
[[noreturn]] inline void fail_on_file(std::string_view action, std::string_view path,
                                      int code = errno) {
  throw Error(ErrorCode::kFile, formatted("{} {:?}: {}", action, path, std::strerror(code)), code);
}

}  // namespace restride
