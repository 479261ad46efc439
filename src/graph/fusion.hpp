#pragma once

#include "plan/compose.hpp"

namespace restride {

/// Replaces `readers`, whose `operand` lies in the tensor that `definition` defines, by moves that
/// do without that tensor. Where that is impossible or slower, leaves them and returns why.
const char* fuse(const Definition& definition, Definition::Operand operand, Moves& readers);

}  // namespace restride
