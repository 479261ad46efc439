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

/// Scattered reads hide from the hardware that each row of a batch is read almost whole. Then this
/// is the size of a row, and otherwise 0.
HWY_INLINE int64_t row_bytes_to_fetch(const Job& job, const Tile& tile) {
  const int64_t reach = job.lookup.extent * job.lookup.stride;
  const bool dense = reach > 0 && reach <= std::min(32 * kKiB, tile.cols * 2 * kCacheLine);
  return job.prefetch && job.rows.src_stride != 0 && dense ? reach : 0;
}

/// Fetches as large a part of a coming row as `count` columns from `col` are of this one.
HWY_INLINE void prefetch_next_row(const Job& job, const Tile& tile, const Byte* row, int64_t col,
                                  int64_t count) {
  const int64_t bytes = row_bytes_to_fetch(job, tile);
  if (bytes == 0) return;
  const Byte* next = row + (bytes < 2 * kKiB ? 4 : 1) * job.rows.src_stride;
  const int64_t end = count == tile.cols ? bytes : bytes * (col + count) / tile.cols;
  for (int64_t i = col == 0 ? 0 : bytes * col / tile.cols; i < end; i += kCacheLine)
    prefetch_near(next + i);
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
    const Byte* values = tile.values + row * job.rows.index_stride;
    const Byte* src = tile.src + row * job.rows.src_stride;
    for (int64_t col = 0; col < tile.cols; col += chunk) {
      const int64_t count = std::min(chunk, tile.cols - col);
      prefetch_next_row(job, tile, src, col, count);
      // Looks past the tile's end, so that the next tile does not start with a wait.
      const int64_t known = std::min(count + ahead, cols.extent - tile.col - col);
      valid &=
          resolve_indices(job, values + col * cols.index_stride, cols.index_stride, known, offsets);
      if (cols.src_stride != 0) {
        for (int64_t i = 0; i < known; ++i) offsets[i] += (col + i) * cols.src_stride;
      }
      for (int64_t i = known; i < count + ahead; ++i) offsets[i] = offsets[0];
      pick<Element>(tile.dst + row * job.rows.dst_stride + col * cols.dst_stride, cols.dst_stride,
                    src, offsets, count, tile.width, ahead);
    }
  }
  return valid;
}

/// Short rows whose indices follow one another, so that one chunk of offsets serves several.
template <class Element>
bool gather_short_rows(const Job& job, const Tile& tile) {
  const Axis rows = job.rows;
  const int64_t chunk_rows = kValueChunk / tile.cols;
  int64_t offsets[kValueChunk];
  bool valid = true;
  for (int64_t first = 0; first < tile.rows; first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, tile.rows - first);
    valid &= resolve_indices(job, tile.values + first * rows.index_stride, job.cols.index_stride,
                             count * tile.cols, offsets);
    for (int64_t row = first; row < first + count; ++row) {
      const Byte* src = tile.src + row * rows.src_stride;
      prefetch_next_row(job, tile, src, 0, tile.cols);
      pick<Element>(tile.dst + row * rows.dst_stride, job.cols.dst_stride, src,
                    offsets + (row - first) * tile.cols, tile.cols, tile.width, 0);
    }
  }
  return valid;
}

constexpr int64_t kHeld = 8;

template <int64_t kLane, int64_t kLanes, class V>
HWY_INLINE void insert_lanes(V& lanes, const Byte* src, const int64_t* offsets) {
  hn::TFromV<V> element;
  std::memcpy(&element, src + offsets[kLane], sizeof(element));
  lanes = hn::InsertLane(lanes, kLane, element);
  if constexpr (kLane + 1 < kLanes) insert_lanes<kLane + 1, kLanes>(lanes, src, offsets);
}

/// Narrow elements are collected in a register, since stores are the scarcest resource.
template <class Element>
HWY_INLINE void pick_held(Byte* dst, const Byte* src, const int64_t* held, int64_t width) {
  constexpr int64_t kWidth = Element::width(0);
  if constexpr (kWidth == 1 || kWidth == 2 || kWidth == 4) {
    constexpr int64_t kLanes = std::min(kHeld, 16 / kWidth);
    const Lanes<kLanes * kWidth, kWidth> d;
    for (int64_t first = 0; first < kHeld; first += kLanes) {
      auto lanes = hn::Zero(d);
      insert_lanes<0, kLanes>(lanes, src, held + first);
      store<kLanes * kWidth>(hn::BitCast(Bytes<kLanes * kWidth>(), lanes), dst + first * kWidth);
    }
  } else {
    for (int64_t i = 0; i < kHeld; ++i) Element::copy(dst + i * width, src + held[i], width);
  }
}

/// The same indices in every row. A few offsets at a time stay in registers for a few rows, which
/// leaves one load and one store for each element.
template <class Element>
bool gather_shared(const Job& job, const Tile& tile) {
  constexpr int64_t kRows = 4;
  const Axis rows = job.rows;
  const int64_t width = Element::width(tile.width);
  const int64_t fetched = row_bytes_to_fetch(job, tile);
  int64_t offsets[kValueChunk];
  bool valid = true;
  for (int64_t chunk = 0; chunk < tile.cols; chunk += kValueChunk) {
    const int64_t first = std::min(chunk, tile.cols - kHeld);
    const int64_t count = std::min(kValueChunk, tile.cols - first);
    valid &= resolve_indices(job, tile.values + first * job.cols.index_stride,
                             job.cols.index_stride, count, offsets);
    const int64_t fetch_per_column = ceil_div(fetched, count);
    for (int64_t row = 0; row < tile.rows; row += kRows) {
      const Byte* const top = tile.src + row * rows.src_stride;
      int64_t fetch_at = 0;
      for (int64_t next = 0; next < count; next += kHeld) {
        const int64_t col = std::min(next, count - kHeld);
        // The rows after next are fetched bit by bit, in step with the copying.
        for (; fetch_at < std::min(fetched, (col + kHeld) * fetch_per_column);
             fetch_at += kCacheLine) {
          for (int64_t i = 2 * kRows; i < 3 * kRows; ++i)
            prefetch_far(top + i * rows.src_stride + fetch_at);
        }
        int64_t held[kHeld];
        for (int64_t i = 0; i < kHeld; ++i) {
          held[i] = offsets[col + i];
          asm("" : "+r"(held[i]));
        }
        Byte* dst = tile.dst + row * rows.dst_stride + (first + col) * width;
        const Byte* src = top;
        for (int64_t left = std::min(kRows, tile.rows - row); left > 0; --left) {
          pick_held<Element>(dst, src, held, width);
          dst += rows.dst_stride;
          src += rows.src_stride;
        }
      }
    }
  }
  return valid;
}

template <class Element>
struct Gather {
  static bool run(const Job& job, const Tile& tile) {
    const Axis& cols = job.cols;
    if (tile.rows > 1 && cols.src_stride == 0 && lookahead(job) == 0) {
      if constexpr (!Element::kWide) {
        if (job.rows.index_stride == 0 && cols.dst_stride == tile.width && tile.cols >= kHeld) {
          return gather_shared<Element>(job, tile);
        }
      }
      if (job.rows.index_stride == tile.cols * cols.index_stride && tile.cols <= 128) {
        return gather_short_rows<Element>(job, tile);
      }
    }
    return gather_each_row<Element>(job, tile);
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
      valid &= resolve_indices(job, tile.values + first * rows.index_stride, rows.index_stride,
                               count, offsets);
      for (int64_t row = first; row < first + count; ++row) {
        Run::copy(tile.dst + row * rows.dst_stride, cols.dst_stride,
                  tile.src + row * rows.src_stride + offsets[row - first], cols.src_stride,
                  tile.cols, tile.width,
                  offsets[std::min(row - first + ahead, count - 1)] - offsets[row - first]);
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
