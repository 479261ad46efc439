// Gathering by an index for each element or row. From a large source, a chunk of indices becomes
// offsets, and then a tight loop copies, so that many cache misses are in flight at once.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gather.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"
#include "kernels/cpu/values-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

/// Fetches as large a part of a coming row as `count` columns from `col` are of this one.
HWY_INLINE void prefetch_next_row(const Job& job, const Tile& tile, const Byte* row, int64_t col,
                                  int64_t count) {
  const RowReach reach(job, job.cols.extent, 256 * kKiB);
  if (reach.bytes == 0) return;
  const Byte* next = row + reach.first + (reach.bytes < 2 * kKiB ? 4 : 1) * job.rows.src_stride;
  if (count == job.cols.extent) return prefetch_run(next, reach.bytes);
  const int64_t per_column = ceil_div(reach.bytes, job.cols.extent);
  const int64_t first = (tile.col + col) * per_column;
  prefetch_run(next + first, std::min(count * per_column, reach.bytes - first));
}

/// How many elements to fetch ahead, if the source is too large for that to be wasted.
int64_t lookahead(const Job& job, const Tile& tile) {
  int64_t reach = job.lookup.extent * std::abs(job.lookup.stride);
  for (const Lookup& more : job.more_lookups) reach += more.extent * std::abs(more.stride);
  const int64_t near_bytes = (job.width > 16 ? 1 : job.width > 8 ? 8 : 3) * kMiB;
  const bool far = job.width > 2 * kCacheLine
                       ? job.prefetch && distance(tile.src_begin, tile.src_end) > 64 * kKiB
                       : reach > near_bytes;
  return far ? elements_ahead(job.width) : 0;
}

/// Part of a row of a tile.
struct Picks {
  Byte* dst;
  const Byte* src;
  const Byte* indices;
  const int64_t* col_offsets;
  int64_t count;
  int64_t width;
};

/// From a source in cache, a separate pass over the indices would cost as much as the copying.
/// Stops short of any index that is not in `0..limit-1`, and returns how many it has taken.
template <class Element, class Index, bool kDense, bool kOffsets>
int64_t pick_directly(const Picks& given, uint64_t limit, int64_t given_stride) {
  const Picks picks = given;
  const int64_t width = Element::width(picks.width);
  const int64_t stride = kDense ? width : given_stride;
  const auto resolve = [&](int64_t i, int64_t& offset) {
    Index index;
    std::memcpy(&index, picks.indices + i * sizeof(Index), sizeof(Index));
    offset = static_cast<int64_t>(index * static_cast<uint64_t>(stride) +
                                  (kOffsets ? picks.col_offsets[i] : 0));
    return HWY_LIKELY(index < limit);
  };
  int64_t offsets[kHeld];
  int64_t done = 0;
  for (; done + kHeld <= picks.count; done += kHeld) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHeld; ++i) {
      if (!resolve(done + i, offsets[i])) return done;
    }
    pick_held<Element>(picks.dst + done * width, picks.src, offsets, width);
  }
  for (; done < picks.count && resolve(done, offsets[0]); ++done)
    Element::copy(picks.dst + done * width, picks.src + offsets[0], width);
  return done;
}

using DirectPicker = int64_t (*)(const Picks&, uint64_t, int64_t);

template <class Element, class Index>
DirectPicker direct_picker(const Job& job, const Tile& tile) {
  if (tile.col_offsets != nullptr) return pick_directly<Element, Index, false, true>;
  if constexpr (Element::width(0) != 0) {
    if (job.lookup.stride == tile.width) return pick_directly<Element, Index, true, false>;
  }
  return pick_directly<Element, Index, false, false>;
}

/// Null unless the elements are narrow, and the indices are of a common type and follow one
/// another.
template <class Element>
DirectPicker direct_picker(const Job& job, const Tile& tile) {
  if constexpr (Element::kLeast <= 16) {
    const DType type = job.value_type;
    if (job.cols.dst_stride != tile.width || job.cols.index_stride != type.width ||
        !job.more_lookups.empty() || job.lookup.extent >> 31 != 0) {
      return nullptr;
    }
    if (type == kInt64) return direct_picker<Element, uint64_t>(job, tile);
    if (type == kInt32) return direct_picker<Element, uint32_t>(job, tile);
    if (type == kUInt8) return direct_picker<Element, uint8_t>(job, tile);
  }
  return nullptr;
}

/// `known` is how many indices the row has from here on.
template <class Element>
bool pick_by_offsets(const Job& job, const Picks& picks, int64_t known, int64_t ahead) {
  int64_t offsets[kValueChunk + kMostAhead];
  // Looks past the chunk's end, so that the next one does not start with a wait.
  known = picks.col_offsets != nullptr ? picks.count : std::min(picks.count + ahead, known);
  const bool valid = resolve_indices(job, picks.indices, job.cols.index_stride, known, offsets);
  for (int64_t i = 0; picks.col_offsets != nullptr && i < known; ++i)
    offsets[i] += picks.col_offsets[i];
  std::fill(offsets + known, offsets + picks.count + ahead, offsets[0]);
  pick<Element>(picks.dst, job.cols.dst_stride, picks.src, offsets, picks.count, picks.width,
                ahead);
  return valid;
}

template <class Element>
struct Gather {
  /// A small table of odd elements, such as a palette, is copied to where loads may pass its end.
  static bool run(const Job& job, const Tile& tile) {
    if constexpr (std::is_same_v<Element, UpToTwice<Element::kLeast>> && Element::kLeast <= 8) {
      Byte table[4 * kKiB + 16];
      const int64_t bytes = job.lookup.extent * job.width;
      if (job.lookup.stride == job.width && job.more_lookups.empty() && job.rows.src_stride == 0 &&
          tile.col_offsets == nullptr && bytes <= std::min(4 * kKiB, tile.rows * tile.cols)) {
        std::memset(std::copy_n(tile.src, bytes, table), 0, 16);
        Tile from_copy = tile;
        from_copy.src = table;
        return Gather<Overrunning<Element::kLeast>>::gather(job, from_copy);
      }
    }
    return gather(job, tile);
  }

  static bool gather(const Job& job, const Tile& tile) {
    const Axis cols = job.cols;
    const int64_t ahead = lookahead(job, tile);
    const DirectPicker direct = ahead == 0 ? direct_picker<Element>(job, tile) : nullptr;
    const int64_t chunk = ahead == 0 ? kValueChunk / 4 : kValueChunk;
    // The rows of a band are too short for the hardware to follow.
    const bool is_band = job.prefetch && tile.rows > 1 && tile.cols < cols.extent &&
                         std::max(cols.index_stride, cols.dst_stride) < kCacheLine;
    const int64_t rows_ahead = ceil_div(512, tile.cols);
    bool valid = true;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Byte* const src = tile.src + row * job.rows.src_stride;
      const auto picks_from = [&](int64_t col, int64_t end) {
        return Picks{tile.dst + row * job.rows.dst_stride + col * cols.dst_stride,
                     src,
                     tile.values + row * job.rows.index_stride + col * cols.index_stride,
                     tile.col_offsets != nullptr ? tile.col_offsets + col : nullptr,
                     end - col,
                     tile.width};
      };
      for (int64_t col = 0; col < tile.cols; col += chunk) {
        const int64_t end = std::min(col + chunk, tile.cols);
        const Picks picks = picks_from(col, end);
        prefetch_next_row(job, tile, src, col, picks.count);
        if (is_band) {
          prefetch_run(picks.indices + rows_ahead * job.rows.index_stride,
                       picks.count * cols.index_stride);
          prefetch_run(picks.dst + rows_ahead * job.rows.dst_stride, picks.count * cols.dst_stride);
        }
        const int64_t done =
            col + (direct != nullptr ? direct(picks, job.lookup.extent, job.lookup.stride) : 0);
        if (done < end)
          valid &= pick_by_offsets<Element>(job, picks_from(done, end),
                                            cols.extent - tile.col - done, ahead);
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
    const int64_t ahead = job.prefetch ? elements_ahead(cols.extent * job.width) : 0;
    int64_t offsets[kValueChunk];
    bool valid = true;
    for (int64_t first = 0; first < tile.rows; first += kValueChunk) {
      const int64_t count = std::min(kValueChunk, tile.rows - first);
      valid &= resolve_indices(job, tile.values + first * rows.index_stride, rows.index_stride,
                               count, offsets);
      for (int64_t row = first; row < first + count; ++row) {
        const Byte* src = tile.src + row * rows.src_stride + offsets[row - first];
        const int64_t later =
            offsets[std::min(row - first + ahead, count - 1)] - offsets[row - first];
        prefetch_far(src + later);  // A run of less than a line fetches nothing itself.
        Run::copy(tile.dst + row * rows.dst_stride, cols.dst_stride, src, cols.src_stride,
                  tile.cols, tile.width, later);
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
