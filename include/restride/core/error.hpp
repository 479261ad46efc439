#pragma once

#include <stdexcept>
#include <string>

namespace restride {

enum class ErrorCode {
  kValue,   ///< A shape, an axis, a length or a setting is not allowed.
  kType,    ///< An argument has the wrong element type or kind.
  kIndex,   ///< An index lies outside its axis.
  kMemory,  ///< An allocation failed.
  kFile,    ///< The system refused to read or write a file.
};

/// What every function of the library throws. The message names the operator, the argument, its
/// value and what was allowed.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, int system_code = 0)
      : std::runtime_error(message), code_(code), system_code_(system_code) {}

  ErrorCode code() const noexcept { return code_; }
  /// For `kFile`: the value of `errno`.
  int system_code() const noexcept { return system_code_; }

 private:
  ErrorCode code_;
  int system_code_;
};

}  // namespace restride
