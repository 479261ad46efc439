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

/// For what is needed soon and lies in order.
HWY_INLINE void prefetch_near(const Byte* address) { __builtin_prefetch(address, 0, 3); }

/// For scattered lines: the second-level cache keeps more misses in flight than the first.
HWY_INLINE void prefetch_far(const Byte* address) { __builtin_prefetch(address, 0, 2); }

HWY_INLINE void prefetch_run(const Byte* first, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kCacheLine) prefetch_far(first + at);
  prefetch_far(first + bytes - 1);
}

/// At least a cache line. Stores are aligned, since one that splits a line costs several.
/// `kPrefetch` fetches as many bytes at `next` on the way.
template <bool kPrefetch = false>
HWY_INLINE void copy_long(Byte* dst, const Byte* src, int64_t count, const Byte* next = nullptr) {
  if (kPrefetch) prefetch_far(next);
  copy_exactly<kCacheLine>(dst, src);
  int64_t done = kCacheLine - misalignment(dst, kCacheLine);
  for (; done + kCacheLine < count; done += kCacheLine) {
    if (kPrefetch) prefetch_far(next + done);
    copy_exactly<kCacheLine>(dst + done, src + done);
  }
  if (kPrefetch) prefetch_far(next + done);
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

template <bool kPrefetch = false>
HWY_INLINE void stream_bytes(Byte* dst, const Byte* src, int64_t count,
                             const Byte* next = nullptr) {
  int64_t done = std::min(count, -misalignment(dst, kCacheLine) & (kCacheLine - 1));
  if (done > 0) copy_short<kCacheLine / 2>(dst, src, done);
  for (; done + kCacheLine <= count; done += kCacheLine) {
    if (kPrefetch) prefetch_far(next + done);
    for (int64_t i = 0; i < kCacheLine; i += kVector) stream(load(src + done + i), dst + done + i);
  }
  if (kPrefetch) prefetch_far(next + count - 1);
  if (done < count) copy_short<kCacheLine / 2>(dst + done, src + done, count - done);
}

/// Every line of an element of at most `kWidest` bytes.
template <int64_t kWidest>
HWY_INLINE void prefetch_element(const Byte* src, int64_t width) {
  prefetch_far(src);
  if constexpr (kWidest > kCacheLine) prefetch_far(src + kCacheLine);
  if constexpr (kWidest > 16) prefetch_far(src + width - 1);
}

// Each class copies an element, and given `next`, also fetches the element there.

template <int64_t kWidth>
struct Exactly {
  static constexpr int64_t width(int64_t /*given*/) { return kWidth; }
  static constexpr int64_t kLeast = kWidth;
  static constexpr bool kWide = false;
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t /*width*/) {
    copy_exactly<kWidth>(dst, src);
  }
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t /*width*/, const Byte* next) {
    prefetch_element<kWidth>(next, kWidth);
    copy_exactly<kWidth>(dst, src);
  }
};

template <int64_t kWidth>
struct UpToTwice {
  static constexpr int64_t width(int64_t given) { return given; }
  static constexpr int64_t kLeast = kWidth;
  static constexpr bool kWide = false;
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    copy_both_ends<kWidth>(dst, src, width);
  }
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width, const Byte* next) {
    prefetch_element<2 * kWidth>(next, width);
    copy_both_ends<kWidth>(dst, src, width);
  }
};

// Only the last slice of a very wide element can be shorter than a line, and none that is that
// wide is given a `next`.
struct Wide {
  static constexpr int64_t width(int64_t given) { return given; }
  static constexpr int64_t kLeast = 2 * kCacheLine;
  static constexpr bool kWide = true;
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    copy_bytes(dst, src, width);
  }
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width, const Byte* next) {
    copy_long<true>(dst, src, width, next);
  }
};

struct Streamed {
  static constexpr int64_t width(int64_t given) { return given; }
  static constexpr int64_t kLeast = 2 * kCacheLine;
  static constexpr bool kWide = true;
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width) {
    stream_bytes(dst, src, width);
  }
  static HWY_INLINE void copy(Byte* dst, const Byte* src, int64_t width, const Byte* next) {
    stream_bytes<true>(dst, src, width, next);
  }
};

/// The hardware follows a longer run by itself.
inline constexpr int64_t kLongestPrefetchedRun = 16 * kKiB;

/// Copies the elements at `offsets`. Unless `ahead` is 0, fetches the element that many further on,
/// so `offsets` has that many more.
template <class Element>
HWY_INLINE void pick(Byte* dst, int64_t dst_stride, const Byte* src, const int64_t* offsets,
                     int64_t count, int64_t width, int64_t ahead) {
  if (ahead == 0) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i, dst += dst_stride) {
      Element::copy(dst, src + offsets[i], width);
    }
  } else {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i, dst += dst_stride) {
      Element::copy(dst, src + offsets[i], width, src + offsets[i + ahead]);
    }
  }
}

/// How many offsets a kernel keeps in registers.
inline constexpr int64_t kHeld = 8;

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

inline constexpr int64_t kMostAhead = 128;

/// How many scattered elements to fetch ahead.
HWY_INLINE int64_t elements_ahead(int64_t width) {
  if (width > kLongestPrefetchedRun) return 0;
  return std::min(kMostAhead, ceil_div(4 * kKiB, width + kCacheLine / 4));
}

/// Scattered reads hide from the hardware that each row of a batch is read almost whole. Then this
/// is where a row lies, and otherwise it has no bytes.
struct RowReach {
  RowReach(const Job& job, const Tile& tile) {
    const int64_t reach = job.lookup.extent * job.lookup.stride;
    if (!job.prefetch || std::abs(job.rows.src_stride) < kCacheLine ||
        std::abs(reach) > std::min(32 * kKiB, tile.cols * 2 * kCacheLine)) {
      return;
    }
    first = std::min<int64_t>(reach, 0);
    bytes = std::abs(reach);
  }

  int64_t first = 0;
  int64_t bytes = 0;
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
