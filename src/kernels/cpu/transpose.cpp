// Transposing in registers. Each 16-byte block of a vector is loaded from another column, so that
// the interleaving instructions, which stay within a block, leave whole vectors of output.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transpose.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

constexpr bool is_row(int64_t offset) { return offset > kNoRow / 2; }

// Where a tile's columns start in the source. A table costs a fifth more than a stride.

struct StridedColumns {
  static StridedColumns of(const Job& job, const Tile& tile) {
    return {tile.src, job.cols.src_stride};
  }
  HWY_INLINE const Byte* first() const { return src; }
  HWY_INLINE StridedColumns from(int64_t col) const { return {src + col * stride, stride}; }

  const Byte* src;
  int64_t stride;
};

struct ListedColumns {
  static ListedColumns of(const Job& /*job*/, const Tile& tile) {
    return {tile.src, tile.col_offsets};
  }
  HWY_INLINE const Byte* first() const { return src + *offsets; }
  HWY_INLINE ListedColumns from(int64_t col) const { return {src, offsets + col}; }

  const Byte* src;
  const int64_t* offsets;
};

/// Some rows and columns of a tile.
template <class Columns>
struct Block {
  Byte* dst;
  const int64_t* row_offsets;
  int64_t rows;
  Columns columns;
  int64_t cols;
};

template <int64_t kWidth, class Columns>
HWY_NOINLINE void transpose_elements(const Block<Columns> block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t col = 0; col < block.cols && is_row(block.row_offsets[row]); ++col) {
      copy_exactly<kWidth>(block.dst + block.row_offsets[row] + col * kWidth,
                           block.columns.from(col).first() + row * kWidth);
    }
  }
}

/// Gives `kBytes` of each of `16 / kWidth` rows.
template <int64_t kWidth, int64_t kBytes, class Columns>
HWY_INLINE void transpose_block(Columns columns, Vector<kBytes>* rows) {
  constexpr int64_t kRows = 16 / kWidth;
  const Lanes<kBytes, kWidth> d;
  hn::Vec<decltype(d)> lanes[2][kRows];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows; ++i, columns = columns.from(1)) {
    // Or the compiler works out every column's address in advance, and has to spill them.
    asm("" : "+r"(columns.src));
    lanes[0][i] = hn::BitCast(d, load_blocks<kBytes, kRows>(columns));
  }
  // A perfect shuffle, repeated log2(rows) times, is a transposition.
  int from = 0;
#pragma GCC unroll 4
  for (int64_t round = 1; round < kRows; round *= 2, from ^= 1) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kRows / 2; ++i) {
      const auto first = lanes[from][i];
      const auto second = lanes[from][i + kRows / 2];
      lanes[from ^ 1][2 * i] = hn::InterleaveLower(d, first, second);
      lanes[from ^ 1][2 * i + 1] = hn::InterleaveUpper(d, first, second);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows; ++i) rows[i] = hn::BitCast(Bytes<kBytes>(), lanes[from][i]);
}

/// Moves `kSpan` bytes of each row of a block. `kRagged` allows for gaps and for fewer rows.
template <int64_t kWidth, int64_t kSpan, bool kRagged, class Columns>
HWY_INLINE void store_block(const Block<Columns>& block, int64_t ahead) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kBytes = std::min(kSpan, kVector);
#pragma GCC unroll 4
  for (int64_t at = 0; at < kSpan; at += kBytes) {
    Vector<kBytes> rows[kRows];
    transpose_block<kWidth, kBytes>(block.columns.from(at / kWidth), rows);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kRows; ++i) {
      if (kRagged && i >= block.rows) break;
      if (kRagged && !is_row(block.row_offsets[i])) continue;
      Byte* row = block.dst + block.row_offsets[i];
      if (at == 0 && kSpan > 16) prefetch_far(row + ahead);
      store<kBytes>(rows[i], row + at);
    }
  }
}

/// A whole cache line of each row of a block in one go. A streaming store needs that, and rows that
/// share a cache set would otherwise push one another out between the halves.
template <int64_t kWidth, bool kStream, class Columns>
HWY_INLINE void store_lines(const Block<Columns>& block, int64_t ahead) {
  constexpr int64_t kParts = kCacheLine / kVector;
  Vector<kVector> parts[kParts][16 / kWidth];
#pragma GCC unroll 4
  for (int64_t part = 0; part < kParts; ++part)
    transpose_block<kWidth, kVector>(block.columns.from(part * (kVector / kWidth)), parts[part]);
#pragma GCC unroll 16
  for (int64_t i = 0; i < 16 / kWidth; ++i) {
    Byte* row = block.dst + block.row_offsets[i];
    if (!kStream) prefetch_far(row + ahead);
    for (int64_t part = 0; part < kParts; ++part)
      kStream ? stream(parts[part][i], row + part * kVector)
              : store(parts[part][i], row + part * kVector);
  }
}

/// `count` whole blocks, one below another.
template <int64_t kWidth, int64_t kSpan, class Columns>
HWY_INLINE void store_blocks(Block<Columns> block, int64_t count, bool streams, int64_t ahead) {
  for (; count > 0; --count, block.row_offsets += 16 / kWidth, block.columns.src += 16) {
    if constexpr (kSpan < kCacheLine) {
      store_block<kWidth, kSpan, false>(block, ahead);
    } else if (streams) {
      store_lines<kWidth, true>(block, ahead);
    } else {
      store_lines<kWidth, false>(block, ahead);
    }
  }
}

/// Many columns a power of two apart share a cache set, and a line would be gone before its next
/// block. So each line is first copied whole. Takes four blocks at a time, and returns how many.
template <int64_t kWidth, class Columns>
HWY_NOINLINE int64_t store_blocks_through_buffer(const Block<Columns> first, int64_t count,
                                                 bool streams, int64_t ahead) {
  alignas(kCacheLine) Byte lines[kCacheLine / kWidth][kCacheLine];
  int64_t done = 0;
  for (; done + 4 <= count; done += 4) {
    for (int64_t col = 0; col < kCacheLine / kWidth; ++col)
      copy_exactly<kCacheLine>(lines[col], first.columns.from(col).first() + 16 * done);
    const Block<StridedColumns> block{first.dst,
                                      first.row_offsets + done * (16 / kWidth),
                                      first.rows,
                                      {lines[0], kCacheLine},
                                      first.cols};
    store_blocks<kWidth, kCacheLine>(block, 4, streams, ahead);
  }
  return done;
}

/// The last few rows load a whole block too, unless that would pass the source's end.
template <class Columns>
HWY_INLINE bool may_load_whole(const Job& job, const Tile& tile, int64_t byte,
                               const Block<Columns>& block) {
  if (block.rows * tile.width == 16 ||
      job.col_reach + byte + 16 <= distance(tile.src, tile.src_end))
    return true;
  bool fits = !job.has_sources;
  for (int64_t col = 0; fits && col < block.cols; ++col)
    fits = distance(block.columns.from(col).first(), tile.src_end) >= 16;
  return fits;
}

bool has_aligned_rows(const Tile& tile) {
  int64_t bits = 0;
  for (int64_t row = 0; row < tile.rows; ++row)
    bits |= misalignment(tile.dst + tile.row_offsets[row], kCacheLine);
  return bits == 0;
}

/// Fewer columns than fill 16 bytes, so the last is repeated. Where rows follow one another, each
/// store runs into the next row, which then overwrites it.
template <int64_t kWidth, class Columns>
bool transpose_narrow(const Job& job, const Tile& tile) {
  constexpr int64_t kRows = 16 / kWidth;
  const int64_t row_bytes = tile.cols * kWidth;
  int64_t offsets[kRows];
  for (int64_t i = 0; i < kRows; ++i)
    offsets[i] =
        distance(tile.src, Columns::of(job, tile).from(std::min(i, tile.cols - 1)).first());
  const int64_t overrunning = job.has_adjacent_rows && tile.cols == job.cols.extent
                                  ? tile.rows - kRows - 16 / row_bytes
                                  : 0;
  for (int64_t row = 0; row < tile.rows; row += kRows) {
    const Block<ListedColumns> block{tile.dst,
                                     tile.row_offsets + row,
                                     std::min(kRows, tile.rows - row),
                                     {tile.src + row * kWidth, offsets},
                                     tile.cols};
    if (!may_load_whole(job, tile, row * kWidth, block)) {
      transpose_elements<kWidth>(block);
    } else if (row < overrunning) {
      store_block<kWidth, 16, false>(block, 0);
    } else {
      Vector<16> rows[kRows];
      transpose_block<kWidth, 16>(block.columns, rows);
      for (int64_t i = 0; i < block.rows; ++i) {
        if (!is_row(block.row_offsets[i])) continue;
        copy_short<8>(tile.dst + block.row_offsets[i], reinterpret_cast<Byte*>(rows + i),
                      row_bytes);
      }
    }
  }
  return true;
}

/// Fetches `count` columns from `first` on, which may lie in the next tile.
template <class Columns>
HWY_INLINE void prefetch_columns(const Job& job, const Tile& tile, const Columns columns,
                                 int64_t first, int64_t count) {
  const int64_t apart = distance(columns.first(), columns.from(1).first());
  const int64_t bytes = tile.rows * tile.width;
  if (std::abs(apart) < kCacheLine) return;
  if (std::is_same_v<Columns, StridedColumns> && apart == bytes)
    return prefetch_run(columns.first() + first * apart, count * apart);
  for (int64_t i = first; i < first + count; ++i) {
    const int64_t col = i < tile.cols ? i : std::min(i - tile.cols, tile.cols - 1);
    prefetch_run(columns.from(col).first() + (i < tile.cols ? 0 : job.next_tile), bytes);
  }
}

/// Strips of `kSpan` bytes of every row.
template <int64_t kWidth, class Columns, int64_t kSpan = kCacheLine>
bool transpose(const Job& job, const Tile& tile) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kCols = kSpan / kWidth;
  if (tile.cols < kCols) {
    if constexpr (kSpan > 16) return transpose<kWidth, Columns, kSpan / 2>(job, tile);
    return transpose_narrow<kWidth, Columns>(job, tile);
  }
  const int64_t rows = tile.rows;
  const int64_t cols = tile.cols;
  const Columns columns = Columns::of(job, tile);
  const int64_t plain_rows = job.has_gaps ? 0 : rows / kRows * kRows;
  const bool streams = kSpan == kCacheLine && job.stream && !job.has_gaps && has_aligned_rows(tile);
  // The hardware follows only a few streams, and here each row and each column is one.
  const int64_t ahead = !job.prefetch                    ? 0
                        : cols * kWidth > 2 * kCacheLine ? 2 * kCacheLine
                                                         : 32 * job.rows.dst_stride + kSpan - 1;
  const int64_t apart = std::abs(distance(columns.first(), columns.from(1).first()));

  for (int64_t next = 0; next < cols; next += kCols) {
    const int64_t col = std::min(next, cols - kCols);
    if (job.prefetch && cols > 16) prefetch_columns(job, tile, columns, next + kCols, kCols);
    Block<Columns> block{tile.dst + col * kWidth, tile.row_offsets, kRows, columns.from(col),
                         kCols};
    int64_t row = 0;
    const auto advance = [&](int64_t blocks) {
      row += blocks * kRows;
      block.row_offsets += blocks * kRows;
      block.columns.src += blocks * 16;
    };
    if constexpr (kSpan == kCacheLine && kWidth < 4) {
      if (apart % (kWidth * kKiB) == 0)
        advance(store_blocks_through_buffer<kWidth>(block, plain_rows / kRows,
                                                    streams && col == next, ahead));
    }
    store_blocks<kWidth, kSpan>(block, (plain_rows - row) / kRows, streams && col == next, ahead);
    advance((plain_rows - row) / kRows);
    for (int64_t left = rows - row; left > 0; left -= kRows, advance(1)) {
      block.rows = std::min(kRows, left);
      if (may_load_whole(job, tile, row * kWidth, block)) {
        store_block<kWidth, kSpan, true>(block, ahead);
      } else {
        transpose_elements<kWidth>(block);
      }
    }
  }
  return true;
}

template <int64_t kWidth>
bool transpose_any(const Job& job, const Tile& tile) {
  return (tile.col_offsets != nullptr ? transpose<kWidth, ListedColumns>
                                      : transpose<kWidth, StridedColumns>)(job, tile);
}

}  // namespace

Kernel choose_transpose(const Job& job) {
  constexpr std::array kByWidth = {transpose_any<1>, transpose_any<2>, transpose_any<4>,
                                   transpose_any<8>};
  return {"transpose", kByWidth[std::countr_zero<uint64_t>(job.width)]};
}

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel transpose_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_transpose)(job);
}

}  // namespace restride::cpu
#endif
