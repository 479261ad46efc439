// Times the default C++ call of each case, and reports it as a multiple of the copy floor.

#include <benchmark/benchmark.h>

#include <chrono>
#include <iostream>
#include <map>

#include "cases.hpp"
#include "floor.hpp"

namespace restride::bench {
namespace {

void time_case(benchmark::State& state, const Case& timed) {
  const Operator& op = find_operator(timed.op);
  const std::vector<Tensor> inputs = timed.make_inputs();
  std::vector<const Tensor*> addresses;
  addresses.reserve(inputs.size());
  for (const Tensor& input : inputs) addresses.push_back(&input);
  std::vector<Attribute> attributes;
  for (const AttributeSpec& spec : op.attributes) {
    const auto given = timed.attributes.find(spec.name);
    attributes.push_back(given != timed.attributes.end() ? given->second : *spec.default_value);
  }
  // What each of the named functions does.
  const auto call = [&] { return Call(op, addresses, attributes).run(); };

  int64_t bytes = 0;
  for (const Tensor& result : call()) bytes += byte_size(result.type());
  const auto start = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(call());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  if (bytes < 4096) return;
  static std::map<const Case*, double> floors;
  if (!floors.contains(&timed)) floors[&timed] = copy_floor(bytes);
  state.counters["floor"] =
      elapsed.count() / static_cast<double>(state.iterations()) / floors[&timed];
}

}  // namespace
}  // namespace restride::bench

int main(int argc, char** argv) {
  using namespace restride;
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::cerr << "usage: restride_bench CASES_FILE [--benchmark_filter=REGEX ...]\n";
    return 2;
  }
  benchmark::AddCustomContext("instruction set", std::string(to_string(instruction_set())));
  const auto cases = bench::read_cases(argv[1]);
  for (const bench::Case& each : cases) {
    benchmark::RegisterBenchmark((each.op + ": " + each.name).c_str(),
                                 [&](benchmark::State& state) { bench::time_case(state, each); })
        ->UseRealTime();
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
