// Copying one element. A class of widths shares one instantiation of each kernel.

#if defined(RESTRIDE_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RESTRIDE_ELEMENTS_INL
#undef RESTRIDE_ELEMENTS_INL
#else
#define RESTRIDE_ELEMENTS_INL
#endif

#include "kernels/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {

template <int64_t kBytes>
HWY_INLINE void copy_exactly(Byte* dst, const Byte* src) {
  if constexpr (kBytes < 16) {
    std::memcpy(dst, src, kBytes);
  } else if constexpr (kBytes <= kVector) {
    store<kBytes>(load<kBytes>(src), dst);
  } else {
    copy_exactly<kBytes / 2>(dst, src);
    copy_exactly<kBytes / 2>(dst + kBytes / 2, src + kBytes / 2);
  }
}

/// From `kBytes` to twice as many, as two copies that may overlap.
template <int64_t kBytes>
HWY_INLINE void copy_both_ends(Byte* dst, const Byte* src, int64_t count) {
  copy_exactly<kBytes>(dst, src);
  copy_exactly<kBytes>(dst + count - kBytes, src + count - kBytes);
}

/// At least a cache line. Stores are aligned, since one that splits a line costs several.
HWY_INLINE void copy_long(Byte* dst, const Byte* src, int64_t count) {
  copy_exactly<kCacheLine>(dst, src);
  int64_t done = kCacheLine - misalignment(dst, kCacheLine);
  for (; done + kCacheLine < count; done += kCacheLine) {
    copy_exactly<kCacheLine>(dst + done, src + done);
  }
  copy_exactly<kCacheLine>(dst + count - kCacheLine, src + count - kCacheLine);
}

/// At most twice `kBytes`.
template <int64_t kBytes>
HWY_INLINE void copy_short(Byte* dst, const Byte* src, int64_t count) {
  if (count >= kBytes) return copy_both_ends<kBytes>(dst, src, count);
  if constexpr (kBytes > 1) copy_short<kBytes / 2>(dst, src, count);
}

HWY_INLINE void copy_bytes(Byte* dst, const Byte* src, int64_t count) {
  if (count > 2 * kCacheLine) return copy_long(dst, src, count);
  copy_short<kCacheLine>(dst, src, count);
}

HWY_INLINE void stream_bytes(Byte* dst, const Byte* src, int64_t count) {
  int64_t done = std::min(count, -misalignment(dst, kCacheLine) & (kCacheLine - 1));
  if (done > 0) copy_short<kCacheLine / 2>(dst, src, done);
  for (; done + kCacheLine <= count; done += kCacheLine) {
    for (int64_t i = 0; i < kCacheLine; i += kVector) stream(load(src + done + i), dst + done + i);
  }
  if (done < count) copy_short<kCacheLine / 2>(dst + done, src + done, count - done);
}

HWY_INLINE void prefetch_bytes(const Byte* src, int64_t count) {
  for (int64_t i = 0; i < count; i += kCacheLine) __builtin_prefetch(src + i);
  __builtin_prefetch(src + count - 1);
}

template <int64_t kWidth>
struct Exactly {
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t /*width*/) {
    copy_exactly<kWidth>(dst, src);
  }
};

template <int64_t kWidth>
struct UpToTwice {
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    copy_both_ends<kWidth>(dst, src, width);
  }
};

struct Wide {
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    copy_bytes(dst, src, width);
  }
};

struct Streamed {
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    stream_bytes(dst, src, width);
  }
};

using KernelFunction = decltype(Kernel::run);

/// `Family<Element>::run` for the class of the job's width.
template <template <class> class Family, int64_t kWidth = 1>
HWY_INLINE KernelFunction for_element(const Job& job) {
  if constexpr (kWidth > kCacheLine) {
    return job.stream ? Family<Streamed>::run : Family<Wide>::run;
  } else {
    if (job.width == kWidth) return Family<Exactly<kWidth>>::run;
    if constexpr (kWidth > 1) {
      if (job.width < 2 * kWidth) return Family<UpToTwice<kWidth>>::run;
    }
    return for_element<Family, 2 * kWidth>(job);
  }
}

}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
