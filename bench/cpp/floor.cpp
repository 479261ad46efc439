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

double median_seconds(Copy copy, int threads, char* dst, const char* src, size_t lines) {
  std::vector<double> times;
  for (double total = 0; total < 0.03 || times.size() < 7; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    if (threads == 1) {
      copy(dst, src, lines * kLine);
    } else {
#pragma omp parallel for num_threads(threads)
      for (int i = 0; i < threads; ++i) {
        const size_t first = lines * i / threads * kLine;
        copy(dst + first, src + first, lines * (i + 1) / threads * kLine - first);
      }
    }
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

double copy_floor(size_t bytes) {
  const auto src = warm_buffer(bytes);
  const auto dst = warm_buffer(bytes);
  double best = 1e9;
  // One thread last, so that OpenMP's have stopped spinning when this returns.
  for (const int threads : {omp_get_num_procs(), 1}) {
    for (const Copy copy : kMeans) {
      best = std::min(
          best, median_seconds(copy, threads, dst.get(), src.get(), (bytes + kLine - 1) / kLine));
    }
  }
  return best;
}

}  // namespace restride::bench
