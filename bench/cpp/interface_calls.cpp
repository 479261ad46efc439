// Times calls through the interfaces of C++ and C, for bench/interfaces. The folder holds
// cases.txt, and in the file `data` the inputs and then the expected results of each case in turn.

#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>

#include "cases.hpp"
#include "core/dlpack.hpp"
#include "ops/signature.hpp"
#include "restride/restride.h"

namespace restride::bench {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void must_succeed(restride_status status) {
  if (status != RESTRIDE_OK) throw std::runtime_error(restride_last_error());
}

void read_into(const Tensor& tensor, std::istream& data) {
  if (!data.read(reinterpret_cast<char*>(tensor.mutable_data()), byte_size(tensor.type())))
    throw std::runtime_error("the data is too short");
}

DLTensor described(const Tensor& tensor) {
  return {.data = tensor.mutable_data(),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(tensor.rank()),
          .dtype = to_dlpack(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().data()),
          .strides = nullptr,
          .byte_offset = 0};
}

restride_attribute described(const std::string& name, const Attribute& value) {
  if (value.is_word()) return restride_word(name.c_str(), value.as_word().c_str());
  if (value.is_int()) return restride_int(name.c_str(), value.as_int());
  return restride_ints(name.c_str(), value.as_ints().data(), std::ssize(value.as_ints()));
}

void run_on_openmp(void* /*pool*/, void (*task)(void*, size_t), void* context, size_t count) {
#pragma omp parallel for
  for (size_t i = 0; i < count; ++i) task(context, i);
}

/// A case with its arguments ready in both languages.
class Caller {
 public:
  Caller(const Case& timed, std::istream& data)
      : op_(find_operator(timed.op)),
        inputs_(timed.make_inputs()),
        addresses_(detail::addresses_of(inputs_)),
        attributes_(in_declared_order(op_, timed.attributes)) {
    for (const Tensor& input : inputs_) {
      read_into(input, data);
      c_inputs_.push_back(described(input));
    }
    const Call call(op_, addresses_, attributes_);
    for (const TensorType& type : call.result_types()) {
      read_into(expected_.emplace_back(type), data);
      std::memset(outputs_.emplace_back(type).mutable_data(), 0xff, byte_size(type));
    }
    for (const Tensor& output : outputs_) c_outputs_.push_back(described(output));
    for (const auto& [name, value] : timed.attributes)
      c_attributes_.push_back(described(name, value));
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { free_plan(); }

  /// What each of the named functions does.
  Tensors new_results() const { return Call(op_, addresses_, attributes_).run(); }

  void in_cpp() { new_results(); }

  void in_c() {
    must_succeed(restride_run(op_.name.c_str(), c_inputs_.data(), c_inputs_.size(),
                              c_attributes_.data(), c_attributes_.size(), c_outputs_.data(),
                              c_outputs_.size()));
  }

  /// The first call also prepares the plan.
  void by_plan() {
    static const restride_threads threads{num_threads(), run_on_openmp, nullptr};
    static std::unique_ptr<Byte[]> scratch;
    static size_t scratch_size = 0;
    if (plan_ == nullptr) {
      must_succeed(restride_prepare(op_.name.c_str(), c_inputs_.data(), c_inputs_.size(),
                                    c_attributes_.data(), c_attributes_.size(), &plan_));
      if (const size_t needed = restride_plan_scratch_size(plan_, threads.count);
          needed > scratch_size)
        scratch = std::make_unique_for_overwrite<Byte[]>(scratch_size = needed);
    }
    must_succeed(restride_plan_run(plan_, c_inputs_.data(), c_inputs_.size(), c_outputs_.data(),
                                   c_outputs_.size(), scratch.get(), scratch_size, &threads));
  }

  void free_plan() { restride_plan_free(std::exchange(plan_, nullptr)); }

  const Tensors& outputs() const { return outputs_; }

  bool are_right(const Tensors& results) const {
    return std::ranges::equal(results, expected_, [](const Tensor& a, const Tensor& b) {
      return std::memcmp(a.data(), b.data(), byte_size(b.type())) == 0;
    });
  }

 private:
  const Operator& op_;
  std::vector<Tensor> inputs_;
  SmallVector<const Tensor*, 2> addresses_;
  SmallVector<Attribute, 4> attributes_;
  Tensors expected_;
  Tensors outputs_;
  std::vector<DLTensor> c_inputs_;
  std::vector<DLTensor> c_outputs_;
  std::vector<restride_attribute> c_attributes_;
  restride_plan* plan_ = nullptr;
};

using Way = void (Caller::*)();

double mean_seconds(Caller& caller, Way way, double seconds) {
  (caller.*way)();
  double elapsed = 0;
  int64_t count = 0;
  for (; elapsed < seconds; count += 1 + count / 4) {
    elapsed += seconds_of([&] {
      for (int64_t i = 0; i <= count / 4; ++i) (caller.*way)();
    });
  }
  return elapsed / static_cast<double>(count);
}

/// With no `seconds` to repeat it for, each case is called once.
void time_cases(const std::string& interface, const std::string& folder, double seconds) {
  const Way way =
      std::map<std::string, Way>{
          {"C++", &Caller::in_cpp}, {"C", &Caller::in_c}, {"C plan", &Caller::by_plan}}
          .at(interface);
  const std::vector<Case> cases = read_cases(folder + "/cases.txt");
  // The first call of a process makes the registry, which the callers need before that.
  const double registering = seconds_of([&] { find_operator(cases.at(0).op); });
  std::ifstream data(folder + "/data", std::ios::binary);
  std::deque<Caller> callers;
  for (const Case& each : cases) callers.emplace_back(each, data);

  std::vector<double> times;
  times.reserve(cases.size());
  for (Caller& caller : callers) {
    const auto once = [&] {
      (caller.*way)();
      caller.free_plan();
    };
    times.push_back(seconds > 0 ? mean_seconds(caller, way, seconds) : seconds_of(once));
  }
  if (seconds == 0) times[0] += registering;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Caller& caller = callers[i];
    if (!caller.are_right(interface == "C++" ? caller.new_results() : caller.outputs()))
      throw std::runtime_error(cases[i].op + " is wrong through " + interface);
    std::cout << times[i] << '\n';
  }
}

}  // namespace
}  // namespace restride::bench

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: interface_calls 'C++'|'C'|'C plan' FOLDER SECONDS\n";
    return 2;
  }
  restride::bench::time_cases(argv[1], argv[2], std::stod(argv[3]));
}
