// Indices and lengths: reading them, checking them, and turning indices into offsets. Each value is
// loaded once and clamped, so one that another thread changes cannot lead outside a tensor.

#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/values.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/elements-inl.hpp"
#include "kernels/cpu/values-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE int64_t load_as(const Byte* value) {
  T number;
  std::memcpy(&number, value, sizeof(T));
  return static_cast<int64_t>(number);
}

template <class T>
HWY_INLINE void widen_as(const Byte* HWY_RESTRICT values, int64_t stride, int64_t count,
                         int64_t* HWY_RESTRICT wide) {
  if (stride == sizeof(T) && count >= 16) {  // The compiler vectorises this loop.
    for (int64_t i = 0; i < count; ++i) wide[i] = load_as<T>(values + i * sizeof(T));
  } else {
    for (int64_t i = 0; i < count; ++i) wide[i] = load_as<T>(values + i * stride);
  }
}

template <class Signed>
HWY_INLINE void widen_either(DType type, const Byte* values, int64_t stride, int64_t count,
                             int64_t* wide) {
  if (type.kind == DType::Kind::kInt) return widen_as<Signed>(values, stride, count, wide);
  widen_as<std::make_unsigned_t<Signed>>(values, stride, count, wide);
}

void widen(DType type, const Byte* values, int64_t stride, int64_t count, int64_t* wide) {
  if (type.byte_swapped) {
    for (int64_t i = 0; i < count; ++i) wide[i] = load_integer(type, values + i * stride);
  } else if (type.width == 8) {
    widen_as<int64_t>(values, stride, count, wide);
  } else if (type.width == 4) {
    widen_either<int32_t>(type, values, stride, count, wide);
  } else if (type.width == 2) {
    widen_either<int16_t>(type, values, stride, count, wide);
  } else {
    widen_either<int8_t>(type, values, stride, count, wide);
  }
}

/// The position that `index` chooses, or a negative number where it is an error.
HWY_INLINE int64_t position_of(int64_t index, const Lookup& lookup, bool is_signed) {
  const int64_t extent = lookup.extent;
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(extent)) return index;
  const bool negative = is_signed && index < 0;
  if (lookup.mode == IndexMode::kRaise) return negative ? index + extent : -1;
  if (lookup.mode == IndexMode::kClip) return negative ? 0 : extent - 1;
  if (negative) return extent - 1 - ~index % extent;
  return static_cast<int64_t>(static_cast<uint64_t>(index) % static_cast<uint64_t>(extent));
}

/// Resolves whole vectors of int64 indices until one needs more than counting from the end, and
/// returns how many it resolved.
HWY_INLINE int64_t resolve_ordinary(const Lookup& lookup, bool is_signed, const Byte* indices,
                                    int64_t count, int64_t* offsets) {
  constexpr int64_t kLanes = kVector / 8;
  if (std::max(lookup.extent, std::abs(lookup.stride)) >> 31 != 0) return 0;
  const hn::FixedTag<int64_t, kLanes> d;
  const hn::FixedTag<int32_t, 2 * kLanes> halves;
  const auto from_end =
      hn::Set(d, is_signed && lookup.mode != IndexMode::kClip ? lookup.extent : 0);
  const auto last = hn::Set(d, lookup.extent - 1);
  const auto stride = hn::BitCast(halves, hn::Set(d, lookup.stride));
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    const auto index = hn::BitCast(d, load(indices + 8 * done));
    const auto position = hn::Add(index, hn::IfThenElseZero(hn::Lt(index, hn::Zero(d)), from_end));
    if (!hn::AllFalse(d, hn::Lt(hn::Or(position, hn::Sub(last, position)), hn::Zero(d)))) break;
    hn::StoreU(hn::BitCast(d, hn::MulEven(hn::BitCast(halves, position), stride)), d,
               offsets + done);
  }
  return done;
}

/// Whether all lie in `lowest..highest`.
HWY_INLINE bool all_within(const int64_t* numbers, int64_t count, int64_t lowest, int64_t highest) {
  uint64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto number = static_cast<uint64_t>(numbers[i]);
    signs |= (number - lowest) | (highest - number);
  }
  return signs >> 63 == 0;
}

bool check(const Job& job, const Tile& tile) {
  // A uint64 too large for int64 reads as negative.
  const int64_t lowest = job.value_type.kind == DType::Kind::kUInt
                             ? std::max<int64_t>(job.lowest_value, 0)
                             : job.lowest_value;
  int64_t numbers[kValueChunk];
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t col = 0; col < tile.cols; col += kValueChunk) {
      const int64_t count = std::min(kValueChunk, tile.cols - col);
      widen(job.value_type, tile.values + row * job.rows.index_stride + col * job.cols.index_stride,
            job.cols.index_stride, count, numbers);
      if (!all_within(numbers, count, lowest, job.highest_value)) return false;
    }
  }
  return true;
}

HWY_INLINE bool resolve(const Job& job, const Lookup lookup, const Byte* values, int64_t stride,
                        int64_t count, int64_t* offsets) {
  const DType type = job.value_type;
  const bool is_signed = type.kind == DType::Kind::kInt;
  // Scattered reads of the source keep the hardware from running ahead in the indices.
  if (job.prefetch && stride == type.width && count > 1) {
    for (int64_t i = 0; i < count * stride; i += kCacheLine)
      prefetch_far(values + std::max(count * stride, 4 * kKiB) + i);
  }
  if (type.width != 8 || stride != 8 || type.byte_swapped) {
    widen(type, values, stride, count, offsets);
    values = reinterpret_cast<const Byte*>(offsets);
  }
  bool valid = true;
  for (int64_t i = resolve_ordinary(lookup, is_signed, values, count, offsets); i < count; ++i) {
    const int64_t position = position_of(load_as<int64_t>(values + 8 * i), lookup, is_signed);
    valid &= position >= 0;
    offsets[i] = std::max<int64_t>(position, 0) * lookup.stride;
  }
  return valid;
}

HWY_NOINLINE bool resolve_tuples(const Job& job, const Byte* values, int64_t stride, int64_t count,
                                 int64_t* offsets) {
  int64_t more[kValueChunk];
  bool valid = resolve(job, job.lookup, values, stride, count, offsets);
  for (const Lookup& lookup : job.more_lookups) {
    for (int64_t first = 0; first < count; first += kValueChunk) {
      const int64_t part = std::min(kValueChunk, count - first);
      valid &=
          resolve(job, lookup, values + first * stride + lookup.index_offset, stride, part, more);
      for (int64_t i = 0; i < part; ++i) offsets[first + i] += more[i];
    }
  }
  return valid;
}

}  // namespace

bool resolve_indices(const Job& job, const Byte* values, int64_t stride, int64_t count,
                     int64_t* offsets) {
  if (!job.more_lookups.empty()) return resolve_tuples(job, values, stride, count, offsets);
  return resolve(job, job.lookup, values, stride, count, offsets);
}

bool read_lengths(DType type, const Byte* values, int64_t stride, int64_t count, int64_t most,
                  int64_t* lengths) {
  widen(type, values, stride, count, lengths);
  if (all_within(lengths, count, 0, most)) return true;
  for (int64_t i = 0; i < count; ++i) lengths[i] = std::clamp<int64_t>(lengths[i], 0, most);
  return false;
}

Kernel choose_check(const Job& /*job*/) { return {"check", check}; }

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace restride::cpu {

Kernel check_kernel(InstructionSet set, const Job& job) {
  return RESTRIDE_DISPATCH(set, choose_check)(job);
}

bool resolve_indices(InstructionSet set, const Job& job, const Byte* values, int64_t stride,
                     int64_t count, int64_t* offsets) {
  return RESTRIDE_DISPATCH(set, resolve_indices)(job, values, stride, count, offsets);
}

bool read_lengths(InstructionSet set, DType type, const Byte* values, int64_t stride, int64_t count,
                  int64_t most, int64_t* lengths) {
  return RESTRIDE_DISPATCH(set, read_lengths)(type, values, stride, count, most, lengths);
}

int64_t load_integer(DType type, const Byte* value) {
  const bool high_first = (std::endian::native == std::endian::big) != type.byte_swapped;
  uint64_t bits = 0;
  for (int64_t i = 0; i < type.width; ++i) {
    bits = bits << 8 | value[high_first ? i : type.width - 1 - i];
  }
  const int64_t unused = type.kind == DType::Kind::kInt ? 64 - 8 * type.width : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

}  // namespace restride::cpu
#endif
