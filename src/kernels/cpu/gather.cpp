// Gathering: a chunk of indices becomes offsets, and then a tight loop copies, so that many cache
// misses are in flight at once.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gather.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"
#include "kernels/cpu/values-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

/// A source larger than this is taken to miss the core's own caches.
constexpr int64_t kNearBytes = 512 * kKiB;

template <class Element>
HWY_INLINE void pick(Byte* dst, int64_t dst_stride, const Byte* src, const int64_t* offsets,
                     int64_t count, int64_t width) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i, dst += dst_stride) Element::copy(dst, src + offsets[i], width);
}

template <class Element>
HWY_INLINE void pick_far(Byte* dst, int64_t dst_stride, const Byte* src, const int64_t* offsets,
                         int64_t count, int64_t width) {
  const int64_t head = std::min<int64_t>(width, 512);
  const int64_t ahead = std::min(count, width > 512 ? 1 : 2048 / std::max(width, kCacheLine));
  for (int64_t i = 0; i < ahead; ++i) prefetch_bytes(src + offsets[i], head);
  for (int64_t i = 0; i < count; ++i, dst += dst_stride) {
    if (i + ahead < count) prefetch_bytes(src + offsets[i + ahead], head);
    Element::copy(dst, src + offsets[i], width);
  }
}

template <class Element>
struct Gather {
  static bool run(const Job& job, const Tile& tile) {
    const Axis rows = job.rows;
    const Axis cols = job.cols;
    const int64_t reach = job.lookup.extent * std::abs(job.lookup.stride);
    const bool far = reach > kNearBytes && tile.width >= 16;
    // Scattered reads hide from the hardware that each row of a batch is read almost whole.
    const bool prefetch_rows = rows.src_stride != 0 && job.lookup.stride > 0 && reach >= 256 &&
                               reach <= 32 * kKiB && reach <= tile.cols * kCacheLine;

    // Rows share one chunk of offsets where their indices are the same, or follow one another.
    int64_t chunk_rows = 1;
    int64_t row_step = 0;
    if (rows.value_stride == 0) {
      chunk_rows = tile.rows;
    } else if (rows.value_stride == tile.cols * cols.value_stride && cols.src_stride == 0 &&
               tile.cols <= kValueChunk) {
      chunk_rows = kValueChunk / tile.cols;
      row_step = tile.cols;
    }

    int64_t offsets[kValueChunk];
    bool valid = true;
    for (int64_t first = 0; first < tile.rows; first += chunk_rows) {
      const int64_t row_count = std::min(chunk_rows, tile.rows - first);
      for (int64_t col = 0; col < tile.cols; col += kValueChunk) {
        const int64_t count = std::min(kValueChunk, tile.cols - col);
        valid &= resolve_indices(job, tile.values + first * rows.value_stride + col * cols.value_stride,
                                 cols.value_stride, count + (row_count - 1) * row_step, offsets);
        if (cols.src_stride != 0) {
          for (int64_t i = 0; i < count; ++i) offsets[i] += (col + i) * cols.src_stride;
        }
        for (int64_t row = first; row < first + row_count; ++row) {
          Byte* dst = tile.dst + row * rows.dst_stride + col * cols.dst_stride;
          const Byte* src = tile.src + row * rows.src_stride;
          const int64_t* chosen = offsets + (row - first) * row_step;
          if (prefetch_rows && col == 0) prefetch_bytes(src + rows.src_stride, reach);
          if (far) {
            pick_far<Element>(dst, cols.dst_stride, src, chosen, count, tile.width);
          } else {
            pick<Element>(dst, cols.dst_stride, src, chosen, count, tile.width);
          }
        }
      }
    }
    return valid;
  }
};

template <class Run>
struct GatherRows {
  static bool run(const Job& job, const Tile& tile) {
    const Axis rows = job.rows;
    const Axis cols = job.cols;
    int64_t offsets[kValueChunk];
    bool valid = true;
    for (int64_t first = 0; first < tile.rows; first += kValueChunk) {
      const int64_t count = std::min(kValueChunk, tile.rows - first);
      valid &= resolve_indices(job, tile.values + first * rows.value_stride, rows.value_stride,
                               count, offsets);
      for (int64_t row = first; row < first + count; ++row) {
        Run::copy(tile.dst + row * rows.dst_stride, cols.dst_stride,
                  tile.src + row * rows.src_stride + offsets[row - first], cols.src_stride,
                  tile.cols, tile.width);
      }
    }
    return valid;
  }
};

}  // namespace

bool gather_bytes(const Job& job, const Tile& tile) { return Gather<Exactly<1>>::run(job, tile); }

Kernel choose_gather(const Job& job) { return {"gather", for_element<Gather>(job)}; }

Kernel choose_gather_rows(const Job& job) { return {"gather rows", for_run<GatherRows>(job)}; }

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel gather_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_gather)(job);
}

Kernel gather_rows_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_gather_rows)(job);
}

}  // namespace restride::cpu
#endif
