// What the system may do to a call: refuse memory or threads, or change its indices meanwhile.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "allocations.hpp"
#include "links.hpp"
#include "oracles.hpp"

namespace restride::test {
namespace {

/// Fails each of the allocations of `work` in turn. It must succeed or throw, and keep no memory.
void fail_each_allocation(const std::function<void()>& work) {
  work();  // Tables and threads are made on first use, and stay.
  const int64_t first = Allocations::made;
  work();
  const int64_t count = Allocations::made - first;
  ASSERT_GT(count, 0);
  for (int64_t i = 1; i <= count; ++i) {
    const int64_t live = Allocations::live;
    Allocations::failing = Allocations::made + i;
    try {
      work();
    } catch (const Error& error) {
      Allocations::failing = -1;
      ASSERT_EQ(error.code(), ErrorCode::kMemory) << error.what();
    } catch (const std::bad_alloc&) {
    }
    Allocations::failing = -1;
    ASSERT_LE(Allocations::live, live) << "allocation " << i;
  }
}

bool same_bytes(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && std::equal(a.data(), a.data() + byte_size(a.type()), b.data());
}

RESTRIDE_ON_EVERY_INSTRUCTION_SET(Faults);

TEST_P(Faults, AFailedAllocationIsAnErrorAndLeaksNothing) {
  repeat(30, [](Random& random) {
    set_num_threads(1);  // A worker would make its scratch on some later call.
    const Tensor x = guarded_view(random, {random.data_type(), random.shape(3, 30'000)});
    if (x.size() == 0) return;
    const Link link = random_link(random, x);
    const Tensor expected = by_index_loop(link, x);
    fail_each_allocation([&] {
      Graph graph;
      std::vector<Tensor> inputs = {x};
      std::vector<Value> values = {graph.input("x", x.dtype(), x.shape())};
      for (const Tensor& more : link.more_inputs)
        values.push_back(graph.constant(inputs.emplace_back(more)));
      const Operator& op = find_operator(link.op);
      graph.output("y",
                   graph.add(op, values, {link.attributes.begin(), link.attributes.end()}).back());
      if (!same_bytes(op.run(inputs, link.attributes).back(), expected) ||
          !same_bytes(Session(graph).run({{"x", x}}).at("y"), expected))
        throw std::logic_error("a wrong result");
    });
  });
}

TEST(FileFaults, AFailedAllocationLeavesAWholeModelAndNoOtherFile) {
  namespace fs = std::filesystem;
  const fs::path folder =
      fs::temp_directory_path() / ("restride-faults-" + std::to_string(getpid()));
  fs::create_directories(folder);
  const Tensor weight = broadcast_to(Tensor::of({7, 8}), {600, 2});
  Graph graph;
  graph.output("y", concat(std::vector{transpose(graph.constant(weight)),
                                       graph.input("x", kInt32, Shape{extent("n"), 600})}));
  const fs::path path = folder / "m.onnx";
  const fs::path target = folder / "n.onnx";
  graph.save(path);
  fail_each_allocation([&] { fold_file(path, target); });
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
  const Tensor y = Session(Graph::load(target)).run({{"x", Tensor({kInt32, {0, 600}})}}).at("y");
  EXPECT_TRUE(same_bytes(y, transpose(weight)));
  fs::remove_all(folder);
}

#if !defined(__SANITIZE_THREAD__)
TEST_P(Faults, IndicesThatChangeDuringACallLeadNowhereOutside) {
  repeat(60, [](Random& random) {
    const Tensor x =
        guarded_view(random, {random.data_type(), random.shape(random.between(2, 4), 40'000)});
    if (x.size() == 0) return;
    Link link = random_link(random, x);
    while (link.more_inputs.empty() || find_operator(link.op).inputs[0].many)
      link = random_link(random, x);
    const Tensor memory = hull_of(link.more_inputs[0]);
    const std::vector<Byte> valid = bytes_of(memory);
    std::atomic<bool> done = false;
    std::jthread meddler([&] {
      volatile Byte* bytes = memory.mutable_data();
      for (size_t i = 0; !done; i = (i + 7) % valid.size()) {
        bytes[i] = 0x7F;
        std::this_thread::yield();
        bytes[i] = valid[i];
      }
    });
    for (int i = 0; i < 10; ++i) {
      try {
        find_operator(link.op).run({x, link.more_inputs[0]}, link.attributes);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::ContainsRegex("(indices|lengths)\\["));
      }
    }
    done = true;
  });
}
#endif

// Sanitizers need address space and threads of their own, and qemu does not pass the limit on.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && defined(__x86_64__)
/// Runs `work` in a child that may map `spare` more bytes than it has after `prepare`.
bool holds_with_little_memory(const std::function<void()>& prepare, int64_t spare,
                              const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    prepare();
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + spare;
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_AS, &limit);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(SystemFaults, WithoutThreadsTheCallerDoesAllTheWork) {
  Random random(1);
  const Tensor x = guarded(random, {kInt32, {1000, 1000}});
  const Tensor out({x.type()});
  const Tensor expected = reverse(x, 1);
  const auto use_large_stacks = [] {
    set_num_threads(8);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 30);
    pthread_setattr_default_np(&attributes);
  };
  EXPECT_TRUE(holds_with_little_memory(use_large_stacks, 8 << 20, [&] {
    return same_bytes(reverse(x, 1, out), expected) &&
           std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) == 1;
  }));
}

TEST(SystemFaults, TheCacheGivesWayBeforeAnAllocationFails) {
  const auto fill_cache = [] {
    set_cache_limit(size_t{1} << 30);
    const std::vector blocks = {Tensor({kUInt8, {60 << 20}}), Tensor({kUInt8, {60 << 20}})};
  };
  EXPECT_TRUE(holds_with_little_memory(fill_cache, 8 << 20, [] {
    const Tensor large({kUInt8, {100 << 20}});
    try {
      const Tensor another(large.type());
    } catch (const Error& error) {
      return error.code() == ErrorCode::kMemory && cache_size() == 0;
    }
    return false;
  }));
}
#endif

}  // namespace
}  // namespace restride::test
