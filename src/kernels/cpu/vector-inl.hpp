// Vector operations on bytes, and those that Highway 1.0.3 lacks. The only file with intrinsics.

#if defined(RESTRIDE_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RESTRIDE_VECTOR_INL
#undef RESTRIDE_VECTOR_INL
#else
#define RESTRIDE_VECTOR_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "kernels/cpu/targets.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int64_t kVector = HWY_MAX_BYTES;
inline constexpr int64_t kWindow = kVector == 64 ? 64 : 16;

template <int64_t kBytes>
using Bytes = hn::FixedTag<uint8_t, kBytes>;
template <int64_t kBytes>
using Vector = hn::Vec<Bytes<kBytes>>;
/// `kBytes` bytes seen as elements of `kWidth`.
template <int64_t kBytes, int64_t kWidth>
using Lanes = hn::FixedTag<hwy::UnsignedFromSize<kWidth>, kBytes / kWidth>;

template <int64_t kBytes = kVector>
HWY_INLINE Vector<kBytes> load(const Byte* src) {
  return hn::LoadU(Bytes<kBytes>(), src);
}

template <int64_t kBytes = kVector>
HWY_INLINE void store(Vector<kBytes> bytes, Byte* dst) {
  hn::StoreU(bytes, Bytes<kBytes>(), dst);
}

HWY_INLINE void stream(Vector<kVector> bytes, Byte* aligned) {
  hn::Stream(bytes, Bytes<kVector>(), aligned);
}

/// Byte `i` of the result is byte `table[i]` of the window, which may be a smaller one.
template <int64_t kBytes = kWindow>
HWY_INLINE Vector<kBytes> permute(Vector<kBytes> window, Vector<kBytes> table) {
#if HWY_MAX_BYTES == 64
  if constexpr (kBytes == 64) return {_mm512_permutexvar_epi8(table.raw, window.raw)};
  if constexpr (kBytes == 32) return {_mm256_permutexvar_epi8(table.raw, window.raw)};
#endif
  if constexpr (kBytes == 16) return hn::TableLookupBytes(window, table);
}

/// Permutes each window of `bytes` into `partial`, which is zero wherever `table` does not say
/// `kSkipByte`.
HWY_INLINE Vector<kVector> permute_into(Vector<kVector> partial, Vector<kVector> bytes,
                                        Vector<kVector> table) {
#if HWY_MAX_BYTES == 64
  const __mmask64 taken = _mm512_testn_epi8_mask(table.raw, _mm512_set1_epi8(-128));
  return {_mm512_mask_permutexvar_epi8(partial.raw, taken, table.raw, bytes.raw)};
#else
  return hn::Or(partial, hn::TableLookupBytesOr0(bytes, table));
#endif
}

#if HWY_MAX_BYTES == 32
/// The same for 4-byte words, which only AVX2 moves further than bytes. A word of `table` is the
/// number of one, or all `kSkipByte`.
HWY_INLINE Vector<kVector> permute_words_into(Vector<kVector> partial, Vector<kVector> bytes,
                                              Vector<kVector> table) {
  const auto words = _mm256_permutevar8x32_ps(_mm256_castsi256_ps(bytes.raw), table.raw);
  return {_mm256_castps_si256(
      _mm256_blendv_ps(words, _mm256_castsi256_ps(partial.raw), _mm256_castsi256_ps(table.raw)))};
}
#endif

/// A vector of copies of the window at `src`.
HWY_INLINE Vector<kVector> load_window(const Byte* src) {
#if HWY_MAX_BYTES == 32
  return hn::LoadDup128(Bytes<kVector>(), src);
#else
  return load(src);
#endif
}

template <int64_t kWidth>
HWY_INLINE Vector<kVector> repeat_element(const Byte* src) {
  if constexpr (kWidth == 16) {
    return hn::LoadDup128(Bytes<kVector>(), src);
  } else {
    hwy::UnsignedFromSize<kWidth> element;
    std::memcpy(&element, src, kWidth);
    return hn::BitCast(Bytes<kVector>(), hn::Set(Lanes<kVector, kWidth>(), element));
  }
}

/// A vector of the 16-byte blocks at every `kEvery`th of `places`.
template <int64_t kBytes, int64_t kEvery, class Places>
HWY_INLINE Vector<kBytes> load_blocks(const Places& places) {
  if constexpr (kBytes == 16) {
    return load<16>(places.first());
  } else {
    return hn::Combine(Bytes<kBytes>(),
                       load_blocks<kBytes / 2, kEvery>(places.from(kBytes / 32 * kEvery)),
                       load_blocks<kBytes / 2, kEvery>(places));
  }
}

/// Reverses the elements within each run of `span` bytes.
template <int64_t kBytes>
constexpr std::array<Byte, kBytes> reversing_table(int64_t width, int64_t span) {
  std::array<Byte, kBytes> table{};
  for (int64_t i = 0; i < kBytes; ++i) {
    table[i] = static_cast<Byte>(span - width - i % span / width * width + i % width);
  }
  return table;
}

template <int64_t kBytes, int64_t kWidth>
HWY_INLINE Vector<kBytes> reverse_elements(Vector<kBytes> bytes) {
  const Bytes<kBytes> d;
  if constexpr (kWidth == kBytes) {
    return bytes;
  } else if constexpr (kWidth == 16) {
    return hn::ReverseBlocks(d, bytes);
  } else if constexpr (kWidth >= 4) {
    const Lanes<kBytes, kWidth> lanes;
    return hn::BitCast(d, hn::Reverse(lanes, hn::BitCast(lanes, bytes)));
  } else if constexpr (kBytes == kWindow) {
    static constexpr auto kTable = reversing_table<kBytes>(kWidth, kBytes);
    return permute(bytes, load<kBytes>(kTable.data()));
  } else {
    static constexpr auto kTable = reversing_table<kBytes>(kWidth, std::min<int64_t>(kBytes, 16));
    const auto blocks = hn::TableLookupBytes(bytes, load<kBytes>(kTable.data()));
    if constexpr (kBytes > 16) return hn::ReverseBlocks(d, blocks);
    return blocks;
  }
}

/// Looks bytes up in a table of 256.
class ByteTable {
 public:
#if HWY_MAX_BYTES == 64
  explicit ByteTable(const Byte* table)
      : quarters_{load(table), load(table + 64), load(table + 128), load(table + 192)} {}

  HWY_INLINE Vector<kVector> operator()(Vector<kVector> indices, int64_t /*highest*/) const {
    return {_mm512_mask_blend_epi8(
        _mm512_movepi8_mask(indices.raw),
        _mm512_permutex2var_epi8(quarters_[0].raw, indices.raw, quarters_[1].raw),
        _mm512_permutex2var_epi8(quarters_[2].raw, indices.raw, quarters_[3].raw))};
  }

 private:
  Vector<kVector> quarters_[4];
#else
  // A shuffle reaches 16 entries and gives zero for a negative index. So each block holds its
  // difference from the one before, and an index adds up the blocks as far as its own.
  explicit ByteTable(const Byte* table) {
    for (int64_t block = 0; block < 16; ++block) {
      const auto entries = load_window(table + 16 * block);
      blocks_[block] =
          block % 8 == 0 ? entries : hn::Xor(entries, load_window(table + 16 * (block - 1)));
    }
  }

  /// No index is above `highest`.
  HWY_INLINE Vector<kVector> operator()(Vector<kVector> indices, int64_t highest) const {
    const Bytes<kVector> d;
    auto rest = hn::And(indices, hn::Set(d, 0x7f));
    auto low = hn::Zero(d);
    auto high = hn::Zero(d);
#pragma GCC unroll 8
    for (int64_t block = 0; block < 8; ++block) {
      if (16 * block > highest) return low;
      const auto within = HWY_ARCH_X86 ? rest : hn::And(rest, hn::Set(d, 0x8f));
      low = hn::Xor(low, hn::TableLookupBytesOr0(blocks_[block], within));
      high = hn::Xor(high, hn::TableLookupBytesOr0(blocks_[block + 8], within));
      rest = hn::Sub(rest, hn::Set(d, 16));
    }
    return hn::IfThenElse(hn::TestBit(indices, hn::Set(d, 0x80)), high, low);
  }

 private:
  Vector<kVector> blocks_[16];
#endif
};

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
