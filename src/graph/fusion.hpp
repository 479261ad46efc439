#pragma once

#include <span>

#include "plan/compose.hpp"

namespace restride {

/// Adds to `fused` moves that do what `readers` do, whose `operand` lies in the tensor that
/// `definition` defines, but without that tensor. Where that is impossible or slower, returns why,
/// and what it added is of no use.
const char* fuse(const Definition& definition, Definition::Operand operand,
                 std::span<const Move> readers, Moves& fused);

}  // namespace restride
