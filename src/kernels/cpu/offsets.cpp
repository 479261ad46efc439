// Single elements from a table of offsets that every row shares: whatever vectors cannot serve.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/offsets.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

/// `kHeld` columns of some rows. Their offsets stay in registers, which leaves one load and one
/// store for each element.
template <class Element>
HWY_INLINE void pick_band(const Axis& axis, const Tile& tile, int64_t col, int64_t row,
                          int64_t rows) {
  const int64_t width = Element::width(tile.width);
  int64_t held[kHeld];
  for (int64_t i = 0; i < kHeld; ++i) {
    held[i] = tile.col_offsets[col + i];
    asm("" : "+r"(held[i]));
  }
  const int64_t src_stride = axis.src_stride;
  const Byte* src = tile.src + row * src_stride;
  Byte* dst = tile.dst + col * width;
  if (const int64_t* offset = tile.row_offsets) {
    for (const int64_t* end = (offset += row) + rows; offset != end; ++offset, src += src_stride) {
      prefetch_far(dst + *offset + 2 * kCacheLine);
      pick_held<Element>(dst + *offset, src, held, width);
    }
    return;
  }
  const int64_t dst_stride = axis.dst_stride;
  for (dst += row * dst_stride; rows > 0; --rows, dst += dst_stride, src += src_stride)
    pick_held<Element>(dst, src, held, width);
}

/// Each column is a run in the source, so a band is followed from top to bottom.
template <class Element>
void pick_down_columns(const Job& job, const Tile& tile) {
  for (int64_t next = 0; next < tile.cols; next += kHeld) {
    for (int64_t i = next + kHeld; job.prefetch && i < next + 2 * kHeld; ++i) {
      const int64_t offset =
          i < tile.cols ? tile.col_offsets[i]
                        : tile.col_offsets[std::min(i - tile.cols, tile.cols - 1)] + job.next_tile;
      prefetch_run(tile.src + offset, tile.rows * job.rows.src_stride);
    }
    pick_band<Element>(job.rows, tile, std::min(next, tile.cols - kHeld), 0, tile.rows);
  }
}

/// Each row is a run in the source, so a few at a time are finished.
template <class Element>
void pick_along_rows(const Job& job, const Tile& given) {
  // Copies that no store can change, so that they stay in registers.
  const Axis axis = job.rows;
  const Tile tile = given;
  const RowReach reach(job, tile.cols, 32 * kKiB);
  const int64_t rows = std::abs(axis.src_stride) <= 512 ? 16 : 4;
  const int64_t fetch_per_column = ceil_div(reach.bytes, tile.cols);
  for (int64_t row = 0; row < tile.rows; row += rows) {
    const Byte* const later = tile.src + (row + 2 * rows) * axis.src_stride + reach.first;
    int64_t fetched = 0;
    for (int64_t next = 0; next < tile.cols; next += kHeld) {
      // The rows after next are fetched bit by bit, in step with the copying.
      for (; fetched < std::min(reach.bytes, (next + kHeld) * fetch_per_column);
           fetched += kCacheLine) {
        for (int64_t i = 0; i < rows; ++i) prefetch_far(later + i * axis.src_stride + fetched);
      }
      pick_band<Element>(axis, tile, std::min(next, tile.cols - kHeld), row,
                         std::min(rows, tile.rows - row));
    }
  }
}

template <class Element>
void pick_in_bands(const Job& job, const Tile& tile) {
  constexpr int64_t kLeast = Element::kLeast;
  if constexpr (std::is_same_v<Element, UpToTwice<kLeast>> && kLeast <= 8) {
    const int64_t reach =
        job.col_reach + (tile.rows - 1) * std::max<int64_t>(job.rows.src_stride, 0);
    if (reach + 2 * kLeast <= distance(tile.src, tile.src_end))
      return pick_in_bands<Overrunning<kLeast>>(job, tile);
  }
  const bool crossing = tile.row_offsets != nullptr && job.rows.src_stride < kCacheLine;
  (crossing ? pick_down_columns<Element> : pick_along_rows<Element>)(job, tile);
}

/// With few columns, the inner loop takes the rows.
template <class Element>
void pick_each_column(const Job& job, const Tile& tile) {
  constexpr int64_t kRows = 64;
  const Axis rows = job.rows;
  const int64_t width = tile.width;
  for (int64_t row = 0; row < tile.rows; row += kRows) {
    const int64_t count = std::min(kRows, tile.rows - row);
    for (int64_t col = 0; col < tile.cols; ++col) {
      Byte* dst = tile.dst + row * rows.dst_stride + col * job.cols.dst_stride;
      const Byte* src = tile.src + row * rows.src_stride + tile.col_offsets[col];
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i, dst += rows.dst_stride, src += rows.src_stride)
        Element::copy(dst, src, width);
    }
  }
}

/// Wide elements, each fetched some way ahead: further along the row, or in a later one.
template <class Element>
void pick_fetching(const Job& job, const Tile& tile) {
  const int64_t ahead = elements_ahead(tile.width);
  const int64_t cols = tile.cols;
  const int64_t width = tile.width;
  const int64_t dst_stride = job.cols.dst_stride;
  const int64_t row_stride = job.rows.extent > 1 ? job.rows.src_stride : job.next_tile;
  const int64_t* const offsets = tile.col_offsets;
  const Byte* later_row = tile.src + ahead / cols * row_stride;
  int64_t later_col = ahead % cols;
  for (int64_t row = 0; row < tile.rows; ++row) {
    Byte* dst = dst_row(job, tile, row);
    const Byte* src = tile.src + row * row_stride;
    for (int64_t col = 0; col < cols; ++col, dst += dst_stride) {
      Element::copy(dst, src + offsets[col], width, later_row + offsets[later_col]);
      if (++later_col == cols) {
        later_col = 0;
        later_row += row_stride;
      }
    }
  }
}

template <class Element>
struct Offsets {
  static bool run(const Job& job, const Tile& tile) {
    if constexpr (Element::kLeast < kCacheLine) {
      if (tile.cols >= kHeld && tile.rows > 1 && job.cols.dst_stride == tile.width) {
        pick_in_bands<Element>(job, tile);
        return true;
      }
      if (tile.cols < kHeld && tile.rows > kHeld && tile.row_offsets == nullptr) {
        pick_each_column<Element>(job, tile);
        return true;
      }
    }
    if constexpr (Element::kLeast >= kCacheLine / 2) {
      if (job.prefetch && job.width <= kLongestPrefetchedRun) {
        pick_fetching<Element>(job, tile);
        return true;
      }
    }
    for (int64_t row = 0; row < tile.rows; ++row) {
      pick<Element>(dst_row(job, tile, row), job.cols.dst_stride,
                    tile.src + row * job.rows.src_stride, tile.col_offsets, tile.cols, tile.width,
                    0);
    }
    return true;
  }
};

}  // namespace

Kernel choose_offsets(const Job& job) { return {"offsets", for_element<Offsets>(job)}; }

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel offsets_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_offsets)(job);
}

}  // namespace restride::cpu
#endif
