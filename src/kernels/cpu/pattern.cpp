// Rows that repeat one small pattern: swapped channels, rotated filters, stepped inputs.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pattern.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

template <class Element>
struct FollowOffsets {
  static bool run(const Job& job, const Tile& tile) {
    const int64_t* offsets = job.pattern->offsets.data();
    const int64_t count = tile.cols;
    const int64_t width = tile.width;
    Byte* dst = tile.dst;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Byte* src = tile.src + row * job.rows.src_stride;
#pragma GCC unroll 4
      for (int64_t i = 0; i < count; ++i, dst += width) Element::copy(dst, src + offsets[i], width);
    }
    return true;
  }
};

/// `kTerms` is 0 where the count is not a constant.
template <int64_t kTerms, bool kWholeVectors>
HWY_INLINE Vector<kVector> shuffle_step(const Byte* src, const int64_t* loads, const Byte* tables,
                                        int64_t terms) {
  auto bytes = hn::Zero(Bytes<kVector>());
  for (int64_t term = 0; term < (kTerms != 0 ? kTerms : terms); ++term) {
    const Byte* window = src + loads[term];
    bytes = permute_into(bytes, kWholeVectors ? load(window) : load_window(window),
                         load(tables + term * kVector));
  }
  return bytes;
}

template <int64_t kTerms, bool kWholeVectors>
bool shuffle(const Job& job, const Tile& tile) {
  const Pattern& pattern = *job.pattern;
  const int64_t* loads = pattern.loads.data();
  const Byte* tables = pattern.tables.data();
  const int64_t terms = kTerms != 0 ? kTerms : pattern.terms;
  const int64_t steps = pattern.steps;
  const int64_t row_bytes = tile.cols * tile.width;
  const int64_t dst_step = pattern.group_rows * row_bytes;
  const int64_t src_step = pattern.group_rows * job.rows.src_stride;
  // Groups that start from `first_safe` up to `last_safe` load only bytes of the source.
  const int64_t first_safe = distance(tile.src, job.src_begin) - pattern.read_begin;
  const int64_t last_safe = distance(tile.src, job.src_end) - pattern.read_end;

  Byte* dst = tile.dst;
  int64_t at = 0;
  for (int64_t left = tile.rows * row_bytes; left > 0;
       left -= dst_step, dst += dst_step, at += src_step) {
    const Byte* src = tile.src + at;
    if (at < first_safe || at > last_safe) {
      Tile group = tile;
      group.dst = dst;
      group.src = src;
      group.rows = std::min(left, dst_step) / row_bytes;
      for_element<FollowOffsets>(job)(job, group);
      continue;
    }
    // A group's last vector may run into the next group, which then overwrites it.
    const int64_t whole_steps = std::min(steps, left / kVector);
    int64_t step = 0;
    for (; step < whole_steps; ++step) {
      store(shuffle_step<kTerms, kWholeVectors>(src, loads + step * terms,
                                                tables + step * terms * kVector, terms),
            dst + step * kVector);
    }
    if (step < steps && left > step * kVector) {
      Byte last[kVector];
      store(shuffle_step<kTerms, kWholeVectors>(src, loads + step * terms,
                                                tables + step * terms * kVector, terms),
            last);
      copy_short<kVector / 2>(dst + step * kVector, last, left - step * kVector);
    }
  }
  return true;
}

template <bool kWholeVectors>
KernelFunction for_terms(int64_t terms) {
  constexpr std::array kByTerms = {shuffle<0, kWholeVectors>, shuffle<1, kWholeVectors>,
                                   shuffle<2, kWholeVectors>, shuffle<3, kWholeVectors>,
                                   shuffle<4, kWholeVectors>};
  return kByTerms[terms < std::ssize(kByTerms) ? terms : 0];
}

}  // namespace

Kernel choose_pattern(const Job& job) {
  const Pattern& pattern = *job.pattern;
  if (pattern.steps == 0) return {"offset pattern", for_element<FollowOffsets>(job)};
  return {"shuffle pattern", pattern.whole_vectors ? for_terms<true>(pattern.terms)
                                                   : for_terms<kWindow == kVector>(pattern.terms)};
}

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel pattern_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_pattern)(job);
}

}  // namespace restride::cpu
#endif
