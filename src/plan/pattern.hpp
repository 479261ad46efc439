#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/cpu/kernels.hpp"

namespace restride {

/// Compiles `pattern.offsets` into byte shuffles for rows that lie `row_stride` apart in the source
/// and follow one another in the destination. Leaves `pattern.steps` at 0 where the offsets are so
/// scattered that a vector takes over `most_terms` loads, or copying single elements is faster.
void compile_shuffles(cpu::Pattern& pattern, int64_t width, int64_t row_stride, int64_t most_terms,
                      InstructionSet set);

/// Where `axes` include sources, which all lie alike: bounds the loads as if all were of the first.
void bound_reads_by_first_source(cpu::Pattern& pattern, std::span<const Axis> axes,
                                 int64_t row_stride, int64_t width, InstructionSet set);

/// A table for each length of a mirrored axis. Null unless the axis fits one shuffle.
std::unique_ptr<cpu::Pattern> mirror_shuffles(const Axis& axis, int64_t width, InstructionSet set);

}  // namespace restride
