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

/// Scattered reads hide from the hardware that each row of a batch is read almost whole.
HWY_INLINE void prefetch_next_row(const Job& job, const Tile& tile, const Byte* row) {
  const int64_t reach = job.lookup.extent * job.lookup.stride;
  if (!job.prefetch || job.rows.src_stride == 0 || reach < 4 * kCacheLine ||
      reach > std::min(32 * kKiB, tile.cols * 2 * kCacheLine)) {
    return;
  }
  const Byte* next = row + (reach < 2 * kKiB ? 4 : 1) * job.rows.src_stride;
  for (int64_t i = 0; i < reach; i += kCacheLine) prefetch_far(next + i);
}

/// How many elements to fetch ahead, if the source is too large for that to be wasted.
int64_t lookahead(const Job& job) {
  const int64_t reach = job.lookup.extent * std::abs(job.lookup.stride) +
                        job.cols.extent * std::abs(job.cols.src_stride);
  const bool far = job.width > 2 * kCacheLine ? job.prefetch && reach > 64 * kKiB
                                              : reach > (job.width > 16 ? 1 : 3) * kMiB;
  return far ? elements_ahead(job.width) : 0;
}

/// The indices differ from row to row, and rows are long.
template <class Element>
bool gather_each_row(const Job& job, const Tile& tile) {
  const Axis cols = job.cols;
  const int64_t ahead = lookahead(job);
  const int64_t chunk = ahead == 0 ? kValueChunk / 4 : kValueChunk;
  int64_t offsets[kValueChunk + kMostAhead];
  bool valid = true;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const Byte* values = tile.values + row * job.rows.value_stride;
    const Byte* src = tile.src + row * job.rows.src_stride;
    prefetch_next_row(job, tile, src);
    for (int64_t col = 0; col < tile.cols; col += chunk) {
      const int64_t count = std::min(chunk, tile.cols - col);
      // Looks past the tile's end, so that the next tile does not start with a wait.
      const int64_t known = std::min(count + ahead, cols.extent - tile.col - col);
      valid &= resolve_indices(job, values + col * cols.value_stride, cols.value_stride, known, offsets);
      if (cols.src_stride != 0) {
        for (int64_t i = 0; i < known; ++i) offsets[i] += (col + i) * cols.src_stride;
      }
      std::fill(offsets + known, offsets + count + ahead, offsets[0]);
      pick<Element>(tile.dst + row * job.rows.dst_stride + col * cols.dst_stride, cols.dst_stride, src,
                    offsets, count, tile.width, ahead);
    }
  }
  return valid;
}

/// One chunk of offsets serves several rows: their indices are the same, or follow one another.
template <class Element>
bool gather_many_rows(const Job& job, const Tile& tile) {
  const Axis rows = job.rows;
  const Axis cols = job.cols;
  const int64_t row_step = rows.value_stride == 0 ? 0 : tile.cols;
  const int64_t chunk_rows = row_step == 0 ? tile.rows : kValueChunk / tile.cols;
  int64_t offsets[kValueChunk];
  bool valid = true;
  for (int64_t first = 0; first < tile.rows; first += chunk_rows) {
    const int64_t row_count = std::min(chunk_rows, tile.rows - first);
    for (int64_t col = 0; col < tile.cols; col += kValueChunk) {
      const int64_t count = std::min(kValueChunk, tile.cols - col);
      valid &= resolve_indices(job, tile.values + first * rows.value_stride + col * cols.value_stride,
                               cols.value_stride, count + (row_count - 1) * row_step, offsets);
      for (int64_t row = first; row < first + row_count; ++row) {
        const Byte* src = tile.src + row * rows.src_stride;
        if (col == 0) prefetch_next_row(job, tile, src);
        pick<Element>(tile.dst + row * rows.dst_stride + col * cols.dst_stride, cols.dst_stride, src,
                      offsets + (row - first) * row_step, count, tile.width, 0);
      }
    }
  }
  return valid;
}

template <class Element>
struct Gather {
  static bool run(const Job& job, const Tile& tile) {
    const int64_t row_step = job.rows.value_stride;
    const bool many_rows =
        tile.rows > 1 && job.cols.src_stride == 0 && lookahead(job) == 0 &&
        (row_step == 0 || (row_step == tile.cols * job.cols.value_stride && tile.cols <= 128));
    return many_rows ? gather_many_rows<Element>(job, tile) : gather_each_row<Element>(job, tile);
  }
};

template <class Run>
struct GatherRows {
  static bool run(const Job& job, const Tile& tile) {
    const Axis rows = job.rows;
    const Axis cols = job.cols;
    const int64_t ahead = job.prefetch ? elements_ahead(cols.extent * job.width) : 0;
    int64_t offsets[kValueChunk];
    bool valid = true;
    for (int64_t first = 0; first < tile.rows; first += kValueChunk) {
      const int64_t count = std::min(kValueChunk, tile.rows - first);
      valid &= resolve_indices(job, tile.values + first * rows.value_stride, rows.value_stride,
                               count, offsets);
      for (int64_t row = first; row < first + count; ++row) {
        Run::copy(tile.dst + row * rows.dst_stride, cols.dst_stride,
                  tile.src + row * rows.src_stride + offsets[row - first], cols.src_stride,
                  tile.cols, tile.width, offsets[std::min(row - first + ahead, count - 1)] - offsets[row - first]);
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
