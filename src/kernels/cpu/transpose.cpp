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
  for (int64_t i = 0; i < kRows; ++i) {
    lanes[0][i] = hn::BitCast(d, load_blocks<kBytes>(src + i * stride, kRows * stride));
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

/// Moves `kSpan` bytes of the first `count` rows from `row` on.
template <int64_t kWidth, int64_t kSpan>
HWY_INLINE void transpose_strip(const Job& job, const Tile& tile, int64_t row, int64_t count,
                                int64_t col) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kBytes = std::min(kSpan, kVector);
  constexpr int64_t kParts = kSpan / kBytes;
  const int64_t stride = job.cols.src_stride;
  const Byte* src = tile.src + row * kWidth + col * stride;
  Vector<kBytes> parts[kParts][kRows];
#pragma GCC unroll 2
  for (int64_t part = 0; part < kParts; ++part) {
    transpose_block<kWidth, kBytes>(src + part * (kBytes / kWidth) * stride, stride, parts[part]);
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows; ++i) {
    if (i >= count) break;
    Byte* dst = dst_row(job, tile, row + i) + col * kWidth;
    if constexpr (kSpan == kCacheLine) {
      if (job.stream && misalignment(dst, kCacheLine) == 0) {
        for (int64_t part = 0; part < kParts; ++part) stream(parts[part][i], dst + part * kBytes);
        continue;
      }
    }
    if (job.prefetch) prefetch_far(dst + 2 * kCacheLine);
    for (int64_t part = 0; part < kParts; ++part) store<kBytes>(parts[part][i], dst + part * kBytes);
  }
}

template <int64_t kWidth, int64_t kSpan = kCacheLine>
bool transpose(const Job& shared_job, const Tile& shared_tile) {
  constexpr int64_t kRows = 16 / kWidth;
  constexpr int64_t kCols = kSpan / kWidth;
  // Copies, so that the compiler knows that no store changes them.
  const Job job = shared_job;
  const Tile tile = shared_tile;
  if (tile.cols < kCols) {
    if constexpr (kSpan > 16) return transpose<kWidth, kSpan / 2>(job, tile);
    transpose_elements<kWidth>(job, tile, 0, tile.rows, 0, tile.cols);
    return true;
  }
  const int64_t whole_rows = tile.rows / kRows * kRows;
  const int64_t stride = job.cols.src_stride;
  for (int64_t next = 0; next < tile.cols; next += kCols) {
    const int64_t col = std::min(next, tile.cols - kCols);
    // The hardware follows only a few streams, and here each column and each row is one.
    if (job.prefetch && std::abs(stride) >= kCacheLine) {
      for (int64_t i = 0; i < kCols; ++i) {
        const Byte* column = tile.src + (col + kCols + i) * stride;
        for (int64_t at = 0; at < tile.rows * kWidth; at += kCacheLine) prefetch_far(column + at);
      }
    }
    for (int64_t row = 0; row < tile.rows; row += kRows) {
      // The last few rows load a whole block too, unless that would pass the source's end.
      if (row == whole_rows &&
          row * kWidth + 16 + std::max(col * stride, (col + kCols - 1) * stride) >
              distance(tile.src, job.src_end)) {
        transpose_elements<kWidth>(job, tile, row, tile.rows, col, col + kCols);
      } else {
        transpose_strip<kWidth, kSpan>(job, tile, row, tile.rows - row, col);
      }
    }
  }
  return true;
}

template <int64_t kWidth, int64_t kRows>
HWY_INLINE void load_interleaved(const Byte* src, Vector<kVector>* rows) {
  const Lanes<kVector, kWidth> d;
  const auto* elements = reinterpret_cast<const hn::TFromD<decltype(d)>*>(src);
  hn::Vec<decltype(d)> lanes[kRows];
  if constexpr (kRows == 2) {
    hn::LoadInterleaved2(d, elements, lanes[0], lanes[1]);
  } else if constexpr (kRows == 3) {
    hn::LoadInterleaved3(d, elements, lanes[0], lanes[1], lanes[2]);
  } else {
    hn::LoadInterleaved4(d, elements, lanes[0], lanes[1], lanes[2], lanes[3]);
  }
  for (int64_t i = 0; i < kRows; ++i) rows[i] = hn::BitCast(Bytes<kVector>(), lanes[i]);
}

/// Two to four rows that are all there is of a contiguous source.
template <int64_t kWidth, int64_t kRows>
bool deinterleave(const Job& job, const Tile& tile) {
  constexpr int64_t kParts = kCacheLine / kVector;
  const int64_t bytes = tile.cols * kWidth;
  if (bytes < kCacheLine || tile.rows != kRows) return transpose<kWidth>(job, tile);
  Byte* dst[kRows];
  bool streaming = job.stream;
  for (int64_t row = 0; row < kRows; ++row) {
    dst[row] = dst_row(job, tile, row);
    streaming &= misalignment(dst[row], kCacheLine) == 0;
  }
  const Byte* src = tile.src;
  for (int64_t next = 0; next < bytes; next += kCacheLine) {
    const int64_t at = std::min(next, bytes - kCacheLine);
    Vector<kVector> parts[kParts][kRows];
    for (int64_t part = 0; part < kParts; ++part) {
      load_interleaved<kWidth, kRows>(src + (at + part * kVector) * kRows, parts[part]);
    }
    for (int64_t row = 0; row < kRows; ++row) {
      for (int64_t part = 0; part < kParts; ++part) {
        if (streaming && at == next) {
          stream(parts[part][row], dst[row] + at + part * kVector);
        } else {
          store(parts[part][row], dst[row] + at + part * kVector);
        }
      }
    }
  }
  return true;
}

template <int64_t kWidth>
Kernel choose_for_width(const Job& job) {
  if constexpr (kWidth < 8) {
    if (job.width != kWidth) return choose_for_width<2 * kWidth>(job);
  }
  constexpr std::array kByRows = {deinterleave<kWidth, 2>, deinterleave<kWidth, 3>,
                                  deinterleave<kWidth, 4>};
  const int64_t rows = job.rows.extent;
  if (rows >= 2 && rows <= 4 && job.cols.src_stride == rows * kWidth) {
    return {"deinterleave", kByRows[rows - 2]};
  }
  return {"transpose", transpose<kWidth>};
}

}  // namespace

Kernel choose_transpose(const Job& job) { return choose_for_width<1>(job); }

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel transpose_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_transpose)(job);
}

}  // namespace restride::cpu
#endif
