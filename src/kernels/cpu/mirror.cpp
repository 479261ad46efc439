// Mirroring within a length: the first `length` positions are reversed and the rest are copied.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mirror.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/runs-inl.hpp"
#include "kernels/cpu/values-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

template <class Run>
HWY_INLINE void mirror_each_row(const Job& job, const Tile& tile, const int64_t* lengths) {
  const Axis cols = job.cols;
  const Ahead ahead(job);
  for (int64_t row = 0; row < tile.rows; ++row) {
    Byte* dst = tile.dst + row * job.rows.dst_stride;
    const Byte* src = tile.src + row * job.rows.src_stride;
    const int64_t length = lengths[row];
    const int64_t reversed = std::clamp<int64_t>(length - tile.col, 0, tile.cols);
    Run::copy(dst, cols.dst_stride, src + (length - 1 - 2 * tile.col) * cols.src_stride,
              -cols.src_stride, reversed, tile.width, ahead.of_run(-cols.src_stride));
    Run::copy(dst + reversed * cols.dst_stride, cols.dst_stride, src + reversed * cols.src_stride,
              cols.src_stride, tile.cols - reversed, tile.width, ahead.of_run(cols.src_stride));
  }
}

template <class Run>
struct RowMirror {
  static HWY_INLINE void mirror(const Job& job, const Tile& tile, const int64_t* lengths) {
    mirror_each_row<Run>(job, tile, lengths);
  }
};

/// In rows of a few vectors, a loop that ends with the length is mispredicted in every row. So each
/// row is copied whole and then reversed by a fixed number of vectors, the last of which repeat.
template <int64_t kWidth>
struct RowMirror<DenseRun<LaneReverser<kWidth>>> {
  using Reverser = LaneReverser<kWidth>;

  /// Rows of more than `kCount - 1` vectors of `kBytes`, and at most `kCount`.
  template <int64_t kBytes, int64_t kCount>
  static void mirror_short(const Job& job, const Tile& tile, const int64_t* lengths) {
    const int64_t bytes = tile.cols * kWidth;
    const Axis rows = job.rows;
    const int64_t ahead = Ahead(job).bytes;
    Byte* dst = tile.dst;
    const Byte* src = tile.src;
    for (const int64_t* end = lengths + tile.rows; lengths != end; ++lengths) {
      const int64_t reversed = *lengths * kWidth;
      for (int64_t i = 0; i < kCount * kBytes; i += kCacheLine) prefetch_near(src + ahead + i);
      // Loads come before stores, which they would wait for wherever the two addresses look alike.
      constexpr int64_t kStep = std::min(kBytes, kVector);
      constexpr int64_t kSteps = kCount * kBytes / kStep;
      Vector<kStep> kept[kSteps];
      Vector<kStep> turned[kSteps];
      const int64_t last = std::max(reversed, kStep) - kStep;
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSteps; ++i) {
        kept[i] = load<kStep>(src + std::min(i * kStep, bytes - kStep));
        turned[i] =
            reverse_elements<kStep, kWidth>(load<kStep>(src + last - std::min(i * kStep, last)));
      }
#pragma GCC unroll 16
      for (int64_t i = 1; i < kSteps; ++i)
        store<kStep>(kept[i], dst + std::min(i * kStep, bytes - kStep));
      if (reversed >= kStep) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kSteps; ++i)
          store<kStep>(turned[i], dst + std::min(i * kStep, last));
      } else {
        store<kStep>(kept[0], dst);
        Reverser::template reverse_short<kStep / 2>(dst, src + reversed, reversed);
      }
      dst += rows.dst_stride;
      src += rows.src_stride;
    }
  }

  static HWY_INLINE void mirror(const Job& job, const Tile& tile, const int64_t* lengths) {
    // Half lines at most: these stores are unaligned, and whole lines would split nearly every
    // time.
    static constexpr std::array kByHalfLines = {
        mirror_short<16, 2>, mirror_short<16, 4>, mirror_short<32, 3>, mirror_short<32, 4>,
        mirror_short<32, 5>, mirror_short<32, 6>, mirror_short<32, 7>, mirror_short<32, 8>};
    const int64_t bytes = tile.cols * kWidth;
    if (bytes < 16 || bytes > 256 || tile.cols != job.cols.extent || job.cols.src_stride <= 0) {
      return mirror_each_row<DenseRun<Reverser>>(job, tile, lengths);
    }
    if (bytes > 32 && bytes <= 48) return mirror_short<16, 3>(job, tile, lengths);
    kByHalfLines[(bytes - 1) / 32](job, tile, lengths);
  }
};

/// Rows that fit one shuffle. Each store runs into the next row, which then overwrites it. Returns
/// how many rows it took: the last few would pass the end of the tile or of the source.
template <int64_t kBytes>
int64_t shuffle_rows(const Job& job, const Tile& tile, const int64_t* lengths) {
  const Pattern& pattern = *job.pattern;
  const Axis rows = job.rows;
  const Byte* const tables = pattern.tables.data();
  Byte* dst = tile.dst;
  const Byte* src = tile.src + pattern.read_begin;
  const auto is_safe = [&](int64_t row) {
    return distance(src + row * rows.src_stride, tile.src_end) >= kBytes;
  };
  int64_t count = tile.rows + 1 - ceil_div(kBytes, rows.dst_stride);
  while (count > 0 && !is_safe(count - 1)) --count;
  if (count <= 0 || !is_safe(0)) return 0;
#pragma GCC unroll 4
  for (int64_t row = 0; row < count; ++row, dst += rows.dst_stride, src += rows.src_stride) {
    const auto table = load<kBytes>(tables + lengths[row] * kBytes);
    store<kBytes>(permute<kBytes>(load<kBytes>(src), table), dst);
  }
  return count;
}

template <int64_t kBytes = 16>
HWY_INLINE int64_t shuffle_rows_of_any_size(const Job& job, const Tile& tile,
                                            const int64_t* lengths) {
  if constexpr (kBytes < kVector) {
    if (job.pattern->read_end - job.pattern->read_begin > kBytes)
      return shuffle_rows_of_any_size<2 * kBytes>(job, tile, lengths);
  }
  return shuffle_rows<kBytes>(job, tile, lengths);
}

template <class Run>
struct MirrorRows {
  static bool run(const Job& job, const Tile& tile) {
    int64_t lengths[kValueChunk];
    bool valid = true;
    const int64_t share = job.rows_per_length;
    const int64_t chunk = kValueChunk / share * share;
    for (int64_t row = 0; row < tile.rows; row += chunk) {
      Tile part = tile;
      part.dst += row * job.rows.dst_stride;
      part.src += row * job.rows.src_stride;
      part.rows = std::min(chunk, tile.rows - row);
      valid &= read_lengths(job.value_type, tile.values + row / share * job.rows.length_stride,
                            job.rows.length_stride, part.rows / share, job.cols.extent, lengths);
      for (int64_t i = part.rows / share; share > 1 && i-- > 0;)
        std::fill_n(lengths + i * share, share, int64_t{lengths[i]});
      const int64_t done =
          job.pattern != nullptr ? shuffle_rows_of_any_size(job, part, lengths) : 0;
      part.dst += done * job.rows.dst_stride;
      part.src += done * job.rows.src_stride;
      part.rows -= done;
      RowMirror<Run>::mirror(job, part, lengths + done);
    }
    return valid;
  }
};

/// The source offsets of one row, from each column's last position.
void mirrored_offsets(const int64_t* HWY_RESTRICT lasts, int64_t count, int64_t position,
                      int64_t row_stride, int64_t col_stride, int64_t* HWY_RESTRICT offsets) {
  // Without branches, which lengths would mispredict: the compiler vectorises this loop.
  const int64_t here = position * std::abs(row_stride);
  const int64_t sign = row_stride < 0 ? -1 : 0;
  for (int64_t col = 0, start = 0; col < count; ++col, start += col_stride) {
    const int64_t mirrored = lasts[col] - here;
    offsets[col] = start + (((mirrored < 0 ? here : mirrored) ^ sign) - sign);
  }
}

template <class Element>
struct MirrorColumns {
  static bool run(const Job& job, const Tile& tile) {
    constexpr int64_t kChunk = kValueChunk / 2;
    const Axis rows = job.rows;
    const Axis cols = job.cols;
    const bool fetches = job.prefetch && cols.src_stride == tile.width;
    int64_t lasts[kChunk];
    int64_t offsets[kChunk];
    bool valid = true;
    for (int64_t first = 0; first < tile.cols; first += kChunk) {
      const int64_t count = std::min(kChunk, tile.cols - first);
      valid &= read_lengths(job.value_type, tile.values + first * cols.length_stride,
                            cols.length_stride, count, rows.extent, lasts);
      for (int64_t col = 0; col < count; ++col) {
        lasts[col] = (lasts[col] - 1) * std::abs(rows.src_stride);
      }
      const Byte* src = tile.src - tile.row * rows.src_stride + first * cols.src_stride;
      for (int64_t row = 0; row < tile.rows; ++row) {
        if (fetches)
          prefetch_run(src + (tile.row + row) * rows.src_stride + job.next_tile,
                       count * tile.width);
        mirrored_offsets(lasts, count, tile.row + row, rows.src_stride, cols.src_stride, offsets);
        pick<Element>(tile.dst + row * rows.dst_stride + first * cols.dst_stride, cols.dst_stride,
                      src, offsets, count, tile.width, 0);
      }
    }
    return valid;
  }
};

/// Each vector is blended from the rows that the lengths lead to.
bool mirror_by_blends(const Job& job, const Tile& tile) {
  const auto lengths = std::span(job.pattern->offsets);
  const int64_t stride = job.rows.src_stride;
  const Byte* const numbers = job.pattern->tables.data() + tile.col % job.pattern->period;
  const int64_t cols = tile.cols;
  for (int64_t row = 0; row < tile.rows; ++row) {
    Byte* const dst = tile.dst + row * job.rows.dst_stride;
    const Byte* images[kMostBlended];
    for (size_t i = 0; i < lengths.size(); ++i)
      images[i] = tile.src + (row + steps_to_image(tile.row + row, lengths[i])) * stride;
    for (int64_t col = 0; cols < kVector && col < cols; ++col) dst[col] = images[numbers[col]][col];
    for (int64_t next = 0; cols >= kVector && next < cols; next += kVector) {
      const int64_t col = std::min(next, cols - kVector);
      const Bytes<kVector> d;
      auto number = load(numbers + col);
      auto bytes = load(images[0] + col);
      for (size_t i = 1; i < lengths.size(); ++i) {
        number = hn::Sub(number, hn::Set(d, 1));
        bytes = hn::IfThenElse(hn::Eq(number, hn::Zero(d)), load(images[i] + col), bytes);
      }
      store(bytes, dst + col);
    }
  }
  return true;
}

}  // namespace

Kernel choose_mirror_blends(const Job& /*job*/) { return {"mirror by blends", mirror_by_blends}; }

Kernel choose_mirror_rows(const Job& job) {
  return {job.pattern != nullptr ? "mirror by shuffles" : "mirror rows", for_run<MirrorRows>(job)};
}

Kernel choose_mirror_columns(const Job& job) {
  return {"mirror columns", for_element<MirrorColumns>(job)};
}

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel mirror_rows_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_mirror_rows)(job);
}

Kernel mirror_blends_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_mirror_blends)(job);
}

Kernel mirror_columns_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_mirror_columns)(job);
}

}  // namespace restride::cpu
#endif
