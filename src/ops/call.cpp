#include "restride/ops/call.hpp"

#include "ops/signature.hpp"
#include "plan/execute.hpp"

namespace restride {
namespace {

void explain_heading(const Operator& op, std::span<const Tensor* const> inputs,
                     std::span<const Attribute> attributes, std::string* explanation) {
  if (explanation == nullptr) return;
  std::string arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments += formatted("{}{}: {} {}", i == 0 ? "" : ", ", op.input_spec(i).name,
                           inputs[i]->dtype().name(), to_string(inputs[i]->shape()));
  }
  for (size_t i = 0; i < attributes.size(); ++i) {
    arguments += formatted(", {}={}", op.attributes[i].name, attributes[i].to_string());
  }
  *explanation += formatted("{}({})\n", op.name, arguments);
}

}  // namespace

Call::Call(const Operator& op, std::span<const Tensor* const> inputs,
           std::span<const Attribute> attributes)
    : op_(op), inputs_(inputs), attributes_(attributes) {
  in_name_of(op.name, [&] {
    SmallVector<const TensorType*, 4> types;
    for (const Tensor* input : inputs) types.push_back(&input->type());
    infer_results(op, {types, attributes}, result_types_);
  });
}

Tensors Call::allocate_results() const {
  Tensors results;
  results.reserve(result_types_.size());
  for (const TensorType& type : result_types_) results.emplace_back(type);
  return results;
}

Work Call::describe(std::span<const Tensor> outputs) const {
  Work work;
  op_.describe({inputs_, attributes_, outputs}, work);
  return work;
}

Tensors Call::run(std::string* explanation) const {
  Tensors results = in_name_of(op_.name, [&] { return allocate_results(); });
  fill(results, explanation);
  return results;
}

void Call::fill(std::span<const Tensor> results, std::string* explanation) const {
  in_name_of(op_.name, [&] {
    explain_heading(op_, inputs_, attributes_, explanation);
    Work work = describe(results);
    execute(work, explanation);
  });
}

void Call::run_into(std::span<const Tensor> out, std::string* explanation) const {
  in_name_of(op_.name, [&] {
    check_out(out, result_types_, op_.many_results);
    explain_heading(op_, inputs_, attributes_, explanation);
    execute_into(
        out, inputs_, [&](auto outputs) { return describe(outputs); }, explanation);
  });
}

}  // namespace restride
