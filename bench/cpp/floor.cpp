#include "floor.hpp"

#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace restride::bench {
namespace {

constexpr size_t kLine = 64;
using Copy = void (*)(char* dst, const char* src, size_t bytes);

void by_memcpy(char* dst, const char* src, size_t bytes) { std::memcpy(dst, src, bytes); }

void by_vectors(char* dst, const char* src, size_t bytes) {
  using Line = char __attribute__((vector_size(kLine)));
  for (size_t i = 0; i < bytes; i += kLine) {
    *reinterpret_cast<Line*>(dst + i) = *reinterpret_cast<const Line*>(src + i);
    asm volatile("");  // Or the compiler makes this a call of memcpy.
  }
}

#ifdef __AVX__
void by_streaming(char* dst, const char* src, size_t bytes) {
  for (size_t i = 0; i < bytes; i += sizeof(__m256i)) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(dst + i),
                        _mm256_load_si256(reinterpret_cast<const __m256i*>(src + i)));
  }
  _mm_sfence();
}
constexpr Copy kMeans[] = {by_memcpy, by_vectors, by_streaming};
#else
constexpr Copy kMeans[] = {by_memcpy, by_vectors};
#endif

auto warm_buffer(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t size = (bytes / kHugePage + 1) * kHugePage;
  std::unique_ptr<char, decltype(&std::free)> buffer(
      static_cast<char*>(std::aligned_alloc(kHugePage, size)), &std::free);
  madvise(buffer.get(), size, MADV_HUGEPAGE);
  std::memset(buffer.get(), 1, size);
  return buffer;
}

/// The median time of `work(first, end)` over `count` items, on one thread or all.
template <class Work>
double best_seconds(size_t count, const Work& work) {
  double best = 1e9;
  // One thread last, so that OpenMP's have stopped spinning when this returns.
  for (const int threads : {omp_get_num_procs(), 1}) {
    std::vector<double> times;
    for (double total = 0; total < 0.02 || times.size() < 5; total += times.back()) {
      const auto start = std::chrono::steady_clock::now();
      if (threads == 1) {
        work(0, count);
      } else {
#pragma omp parallel for num_threads(threads)
        for (int i = 0; i < threads; ++i) work(count * i / threads, count * (i + 1) / threads);
      }
      times.push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(times);
    best = std::min(best, times[times.size() / 2]);
  }
  return best;
}

}  // namespace

double copy_floor(size_t bytes) {
  const auto src = warm_buffer(bytes);
  const auto dst = warm_buffer(bytes);
  double best = 1e9;
  for (const Copy copy : kMeans) {
    const auto copy_lines = [&](size_t first, size_t end) {
      copy(dst.get() + first * kLine, src.get() + first * kLine, (end - first) * kLine);
    };
    best = std::min(best, best_seconds((bytes + kLine - 1) / kLine, copy_lines));
  }
  return best;
}

double read_floor(std::span<const uint32_t> lines) {
  const auto buffer = warm_buffer((lines.back() + size_t{1}) * kLine);
  const volatile char* bytes = buffer.get();
  return best_seconds(lines.size(), [&](size_t first, size_t end) {
    for (const uint32_t line : lines.subspan(first, end - first))
      static_cast<void>(bytes[line * kLine]);
  });
}

}  // namespace restride::bench
