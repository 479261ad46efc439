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

template <int64_t kWidth>
HWY_INLINE void transpose_elements(const Job& job, const Tile& tile, int64_t first_row,
                                   int64_t end_row, int64_t first_col, int64_t end_col) {
  const int64_t stride = job.cols.src_stride;
  for (int64_t row = first_row; row < end_row; ++row) {
    Byte* dst = dst_row(job, tile, row);
    const Byte* src = tile.src + row * kWidth;
    for (int64_t col = first_col; col < end_col; ++col) {
      copy_exactly<kWidth>(dst + col * kWidth, src + col * stride);
    }
  }
}

/// Gives `kBytes` of each of `16 / kWidth` rows.
template <int64_t kWidth, int64_t kBytes>
HWY_INLINE void transpose_block(const Byte* src, int64_t stride, Vector<kBytes>* rows) {
  constexpr int64_t kRows = 16 / kWidth;
  const Lanes<kBytes, kWidth> d;
  hn::Vec<decltype(d)> lanes[2][kRows];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows; ++i, src += stride) {
    // Or the compiler works out every column's address in advance, and has to spill them.
    asm("" : "+r"(src));
    lanes[0][i] = hn::BitCast(d, load_blocks<kBytes>(src, kRows * stride));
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

/// Moves `kSpan` bytes of the first `count` rows of a block.
template <int64_t kWidth, int64_t kSpan>
HWY_INLINE void store_block(Byte* dst, const int64_t* row_offsets, int64_t count, const Byte* src,
                            int64_t stride, int64_t ahead) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kBytes = std::min(kSpan, kVector);
#pragma GCC unroll 4
  for (int64_t at = 0; at < kSpan; at += kBytes) {
    Vector<kBytes> rows[kRows];
    transpose_block<kWidth, kBytes>(src + at / kWidth * stride, stride, rows);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kRows; ++i) {
      if (i >= count) break;
      Byte* row = dst + row_offsets[i];
      if (at == 0) prefetch_far(row + ahead);
      store<kBytes>(rows[i], row + at);
    }
  }
}

/// A whole cache line of each row of a block, which a streaming store has to write in one go.
template <int64_t kWidth>
HWY_INLINE void stream_block(Byte* dst, const int64_t* row_offsets, const Byte* src,
                             int64_t stride) {
  constexpr int64_t kParts = kCacheLine / kVector;
  Vector<kVector> parts[kParts][16 / kWidth];
  for (int64_t part = 0; part < kParts; ++part) {
    transpose_block<kWidth, kVector>(src + part * (kVector / kWidth) * stride, stride, parts[part]);
  }
  for (int64_t i = 0; i < 16 / kWidth; ++i) {
    for (int64_t part = 0; part < kParts; ++part) {
      stream(parts[part][i], dst + row_offsets[i] + part * kVector);
    }
  }
}

/// Strips of `kSpan` bytes of every row.
template <int64_t kWidth, int64_t kSpan = kCacheLine>
bool transpose(const Job& job, const Tile& tile) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kCols = kSpan / kWidth;
  if (tile.cols < kCols) {
    if constexpr (kSpan > 16) return transpose<kWidth, kSpan / 2>(job, tile);
    transpose_elements<kWidth>(job, tile, 0, tile.rows, 0, tile.cols);
    return true;
  }
  const int64_t rows = tile.rows;
  const int64_t whole_rows = rows / kRows * kRows;
  const int64_t stride = job.cols.src_stride;
  int64_t row_offsets[kMostTransposedRows];
  int64_t any_bits = 0;
  for (int64_t row = 0; row < rows; ++row) {
    row_offsets[row] = distance(tile.dst, dst_row(job, tile, row));
    any_bits |= misalignment(tile.dst + row_offsets[row], kCacheLine);
  }
  // The hardware follows only a few streams, and here each row and each column is one.
  const int64_t ahead = job.prefetch ? 2 * kCacheLine : 0;
  const bool fetch_columns = job.prefetch && std::abs(stride) >= kCacheLine;

  for (int64_t next = 0; next < tile.cols; next += kCols) {
    const int64_t col = std::min(next, tile.cols - kCols);
    Byte* dst = tile.dst + col * kWidth;
    const Byte* src = tile.src + col * stride;
    for (int64_t i = kCols; fetch_columns && i < 2 * kCols; ++i) {
      for (int64_t at = 0; at < rows * kWidth; at += kCacheLine)
        prefetch_far(src + i * stride + at);
    }
    if (kSpan == kCacheLine && job.stream && any_bits == 0 && col == next) {
      for (int64_t row = 0; row < whole_rows; row += kRows) {
        stream_block<kWidth>(dst, row_offsets + row, src + row * kWidth, stride);
      }
    } else {
      for (int64_t row = 0; row < whole_rows; row += kRows) {
        store_block<kWidth, kSpan>(dst, row_offsets + row, kRows, src + row * kWidth, stride,
                                   ahead);
      }
    }
    if (whole_rows == rows) continue;
    // The last few rows load a whole block too, unless that would pass the source's end.
    src += whole_rows * kWidth;
    if (std::max<int64_t>(0, (kCols - 1) * stride) + 16 > distance(src, job.src_end)) {
      transpose_elements<kWidth>(job, tile, whole_rows, rows, col, col + kCols);
    } else {
      store_block<kWidth, kSpan>(dst, row_offsets + whole_rows, rows - whole_rows, src, stride,
                                 ahead);
    }
  }
  return true;
}

}  // namespace

Kernel choose_transpose(const Job& job) {
  constexpr std::array kByWidth = {transpose<1>, transpose<2>, transpose<4>, transpose<8>};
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
