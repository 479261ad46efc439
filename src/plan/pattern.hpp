#pragma once

#include <cstdint>

#include "kernels/cpu/kernels.hpp"

namespace restride {

/// Compiles `pattern.offsets` into byte shuffles for rows that lie `row_stride` apart in the source
/// and follow one another in the destination. Leaves `pattern.steps` at 0 where the offsets are so
/// scattered that copying single elements is faster.
void compile_shuffles(cpu::Pattern& pattern, int64_t width, int64_t row_stride, InstructionSet set);

}  // namespace restride
