#pragma once

#include <stdexcept>
#include <string>

namespace restride {

enum class ErrorCode {
  kValue,   ///< A shape, an axis, a length or a setting is not allowed.
  kType,    ///< An argument has the wrong element type or kind.
  kIndex,   ///< An index lies outside its axis.
  kMemory,  ///< An allocation failed.
};

/// What every function of the library throws. The message names the operator, the argument, its
/// value and what was allowed.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace restride
