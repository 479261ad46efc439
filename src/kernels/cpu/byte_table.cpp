// Gathering single bytes from a table small enough to stay in registers.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/byte_table.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/values-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

/// Cuts indices to bytes, and returns the highest of them as it was.
template <class Index>
HWY_INLINE Index narrow(const Byte* HWY_RESTRICT values, int64_t count, Byte* HWY_RESTRICT bytes) {
  Index highest = 0;
  for (int64_t i = 0; i < count; ++i) {  // The compiler vectorises this loop.
    Index index;
    std::memcpy(&index, values + i * sizeof(Index), sizeof(Index));
    highest = std::max(highest, index);
    bytes[i] = static_cast<Byte>(index);
  }
  return highest;
}

/// `Index` is unsigned, so a negative index is a high one and goes to the general kernel.
template <class Index>
bool look_up(const Job& job, const Tile& tile) {
  constexpr int64_t kChunk = 512;
  const uint64_t limit = std::min<int64_t>(job.lookup.extent, job.value_type == kInt8 ? 128 : 256);
  Byte entries[256] = {};
  for (int64_t i = 0; i < job.lookup.extent; ++i) entries[i] = tile.src[i * job.lookup.stride];
  const ByteTable table(entries);

  alignas(kVector) Byte indices[kChunk];
  bool valid = true;
  for (int64_t row = 0; row < tile.rows; ++row) {
    Tile part = tile;
    part.rows = 1;
    for (int64_t col = 0; col < tile.cols; col += kChunk) {
      part.dst = tile.dst + row * job.rows.dst_stride + col;
      part.values = tile.values + row * job.rows.index_stride + col * sizeof(Index);
      part.col = tile.col + col;
      part.cols = std::min(kChunk, tile.cols - col);
      const uint64_t highest = narrow<Index>(part.values, part.cols, indices);
      if (highest >= limit || part.cols < kVector) {
        valid &= gather_bytes(job, part);
        continue;
      }
      for (int64_t i = 0; i < part.cols; i += kVector) {
        const int64_t at = std::min(i, part.cols - kVector);
        store(table(load(indices + at), static_cast<int64_t>(highest)), part.dst + at);
      }
    }
  }
  return valid;
}

}  // namespace

Kernel choose_byte_table(const Job& job) {
  constexpr std::array kByIndexWidth = {look_up<uint8_t>, look_up<uint16_t>, look_up<uint32_t>,
                                        look_up<uint64_t>};
  return {"byte table", kByIndexWidth[std::countr_zero<uint64_t>(job.value_type.width)]};
}

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel byte_table_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_byte_table)(job);
}

}  // namespace restride::cpu
#endif
