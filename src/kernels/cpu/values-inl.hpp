// Reading indices and lengths, which have any integer type, into int64.

#if defined(RESTRIDE_VALUES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RESTRIDE_VALUES_INL
#undef RESTRIDE_VALUES_INL
#else
#define RESTRIDE_VALUES_INL
#endif

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {

/// How many values a kernel reads at a time.
inline constexpr int64_t kValueChunk = 1024;

/// The source offsets that the indices choose. False where one is out of range.
bool resolve_indices(const Job& job, const Byte* values, int64_t stride, int64_t count,
                     int64_t* offsets);

/// Lengths, cut to `0..most`. False where one had to be cut.
bool read_lengths(DType type, const Byte* values, int64_t stride, int64_t count, int64_t most,
                  int64_t* lengths);

/// The gather kernel, for the parts of a tile that a faster one cannot take.
bool gather_bytes(const Job& job, const Tile& tile);

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
