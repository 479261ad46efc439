// The library's pool against pthreadpool and oneTBB: a parallel copy of 1 MiB, called back to back
// and after a pause, and the CPU time that each pool burns during that pause.

#include <fmt/core.h>
#include <pthreadpool.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

#include "core/parallel.hpp"
#include "restride/core/threads.hpp"

namespace {

constexpr size_t kTasks = 32;
constexpr size_t kTaskBytes = size_t{32} << 10;
std::vector<char> source(kTasks* kTaskBytes, 1);
std::vector<char> target(kTasks* kTaskBytes);

void copy_part(size_t task) {
  std::memcpy(&target[task * kTaskBytes], &source[task * kTaskBytes], kTaskBytes);
}

void report(const char* name, const std::function<void()>& copy) {
  using std::chrono::steady_clock;
  constexpr int kCalls = 200;
  fmt::print("{:12}", name);
  double idle_seconds = 0;
  for (const int pause : {0, 5}) {
    std::vector<double> times;
    idle_seconds = 0;
    for (int i = 0; i < kCalls; ++i) {
      const std::clock_t before = std::clock();
      std::this_thread::sleep_for(std::chrono::milliseconds(pause));
      idle_seconds += static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
      const auto start = steady_clock::now();
      copy();
      times.push_back(
          std::chrono::duration<double, std::micro>(steady_clock::now() - start).count());
    }
    std::ranges::sort(times);
    fmt::print("  pause {} ms: {:6.1f} µs", pause, times[kCalls / 2]);
  }
  fmt::print("  CPU in a pause: {:6.0f} µs\n", idle_seconds / kCalls * 1e6);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

}  // namespace

int main() {
  const int threads = restride::num_threads();
  report("one thread", [] { restride::parallel_for(kTasks, 1, &copy_part); });
  report("restride", [&] { restride::parallel_for(kTasks, threads, &copy_part); });
  report("oneTBB", [] { tbb::parallel_for(size_t{0}, kTasks, copy_part); });
  pthreadpool_t pool = pthreadpool_create(threads);
  report("pthreadpool", [&] {
    pthreadpool_parallelize_1d(
        pool, [](void* /*context*/, size_t task) { copy_part(task); }, nullptr, kTasks, 0);
  });
  pthreadpool_destroy(pool);
}
