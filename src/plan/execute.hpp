#pragma once

#include <cstdint>
#include <string>

#include "restride/plan/move.hpp"

namespace restride {

enum class Destination : uint8_t {
  kNew,      ///< Nobody sees it after an error.
  kCallers,  ///< Overlaps no input, and must be untouched after an error.
  kInPlace,  ///< The source of a single move that `can_run_in_place`.
};

/// Runs the checks and the moves, and uses the moves up. Given `explanation`, describes them there
/// instead.
void execute(Work& work, Destination destination, std::string* explanation = nullptr);

}  // namespace restride
