#pragma once

#include <string>
#include <vector>

#include "restride/restride.hpp"

namespace restride::bench {

/// One line of a file of cases.
struct Case {
  std::string op;
  std::string name;
  TensorType x;
  NamedAttributes attributes;
  TensorType indices;
  int64_t count = 1;  ///< Of inputs like `x`.

  /// Seeded random inputs.
  std::vector<Tensor> make_inputs() const;
};

std::vector<Case> read_cases(const std::string& path);

}  // namespace restride::bench
