#include "restride/ops/call.hpp"

#include "core/overlap.hpp"
#include "ops/signature.hpp"
#include "plan/execute.hpp"
#include "plan/in_place.hpp"

namespace restride {
namespace {

void explain_heading(const Operator& op, std::span<const Tensor* const> inputs,
                     std::span<const Attribute> attributes, std::string* explanation) {
  if (explanation == nullptr) return;
  std::string arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments += fmt::format("{}{}: {} {}", i == 0 ? "" : ", ", op.inputs[i].name,
                             inputs[i]->dtype().name(), to_string(inputs[i]->shape()));
  }
  for (size_t i = 0; i < attributes.size(); ++i) {
    arguments += fmt::format(", {}={}", op.attributes[i].name, attributes[i].to_string());
  }
  *explanation += fmt::format("{}({})\n", op.name, arguments);
}

}  // namespace

Call::Call(const Operator& op, std::span<const Tensor* const> inputs,
           std::span<const Attribute> attributes)
    : op_(op), inputs_(inputs), attributes_(attributes) {
  in_name_of(op, [&] {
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
  Tensors results = in_name_of(op_, [&] { return allocate_results(); });
  fill(results, explanation);
  return results;
}

void Call::fill(std::span<const Tensor> results, std::string* explanation) const {
  in_name_of(op_, [&] {
    explain_heading(op_, inputs_, attributes_, explanation);
    Work work = describe(results);
    execute(work, Destination::kNew, explanation);
  });
}

void Call::check_out(std::span<const Tensor> out) const {
  if (out.size() != result_types_.size()) {
    fail(ErrorCode::kValue, "out has {} tensors, but there are {} results", out.size(),
         result_types_.size());
  }
  for (size_t i = 0; i < out.size(); ++i) {
    const auto name = [&] { return op_.many_results ? fmt::format("out[{}]", i) : "out"; };
    const TensorType& wanted = result_types_[i];
    if (out[i].dtype() != wanted.dtype) {
      fail(ErrorCode::kType, "{} has type {}, but the result has type {}", name(),
           out[i].dtype().name(), wanted.dtype.name());
    }
    if (out[i].shape() != wanted.shape) {
      fail(ErrorCode::kValue, "{} has shape {}, but the result has shape {}", name(),
           to_string(out[i].shape()), to_string(wanted.shape));
    }
    if (!out[i].writable())
      fail(ErrorCode::kValue, "{} is read-only, but must be writable", name());
    if (overlaps_itself(out[i])) {
      fail(ErrorCode::kValue, "{} overlaps itself, but each element needs bytes of its own",
           name());
    }
  }
  if (any_overlap(out)) {
    fail(ErrorCode::kValue, "two tensors of out overlap, but each needs bytes of its own");
  }
}

void Call::run_into(std::span<const Tensor> out, std::string* explanation) const {
  in_name_of(op_, [&] {
    check_out(out);
    explain_heading(op_, inputs_, attributes_, explanation);
    const auto is_overwritten = [&](const Tensor* input) {
      return std::ranges::any_of(out, [&](const Tensor& each) { return overlap(*input, each); });
    };
    const auto overwritten = std::ranges::count_if(inputs_, is_overwritten);
    Work work = describe(out);
    if (overwritten == 0) return execute(work, Destination::kCallers, explanation);
    if (overwritten == 1 && work.moves.size() == 1 && can_run_in_place(work.moves[0])) {
      return execute(work, Destination::kInPlace, explanation);
    }

    if (explanation != nullptr) *explanation += "  out overlaps an input: through a temporary\n";
    const Tensors temporaries = allocate_results();
    work = describe(temporaries);
    execute(work, Destination::kNew, explanation);
    Work copies;
    for (size_t i = 0; i < out.size(); ++i) copies.add_copy(out[i], temporaries[i]);
    execute(copies, Destination::kCallers, explanation);
  });
}

}  // namespace restride
