#pragma once

#include "support.hpp"

namespace restride::test {

/// One call, of which the chain goes on with the last result.
struct Link {
  const char* op;
  NamedAttributes attributes;
  std::vector<Tensor> more_inputs{};
};

/// A call of any operator that takes `x`, which is not empty.
Link random_link(Random& random, const Tensor& x);

/// Its last result.
Tensor by_index_loop(const Link& link, const Tensor& x);

}  // namespace restride::test
