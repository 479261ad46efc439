#pragma once

// Included first by every file that is compiled once for each instruction set. Only Highway's
// header-only part is used: the processor is examined in instruction_set.cpp.

// Its assertions, which debug builds switch on, would need its library.
#define HWY_IS_DEBUG_BUILD 0

#if defined(__x86_64__)
#define HWY_WANT_AVX3_DL
#define HWY_BASELINE_TARGETS HWY_SSSE3
#define HWY_DISABLED_TARGETS (~(HWY_SSSE3 | HWY_AVX2 | HWY_AVX3_DL))
#define RESTRIDE_DISPATCH(set, function)                  \
  ((set) == InstructionSet::kAvx512 ? N_AVX3_DL::function \
   : (set) == InstructionSet::kAvx2 ? N_AVX2::function    \
                                    : N_SSSE3::function)
#else
// Kernels keep vectors in arrays, so they need vectors of a fixed size, and of 16 bytes or more.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BROKEN_EMU128 0
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define RESTRIDE_DISPATCH(set, function) (static_cast<void>(set), HWY_STATIC_DISPATCH(function))
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "kernels/cpu/kernels.hpp"
