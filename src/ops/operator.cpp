// Calls with attributes given by name.

#include "restride/ops/operator.hpp"

#include <algorithm>

#include "ops/signature.hpp"
#include "restride/ops/functions.hpp"

namespace restride {
namespace {

Tensors run_or_explain(const Operator& op, const std::vector<Tensor>& tensors,
                       const NamedAttributes& named, std::span<const Tensor> out,
                       std::string* explanation) {
  const auto inputs = detail::addresses_of(tensors);
  const auto attributes = in_declared_order(op, named);
  const Call call(op, inputs, attributes);
  if (out.empty()) return call.run(explanation);
  call.run_into(out, explanation);
  return {out.begin(), out.end()};
}

}  // namespace

TensorTypes Operator::infer(const std::vector<TensorType>& types,
                            const NamedAttributes& named) const {
  const auto values = in_declared_order(*this, named);
  TensorTypes results;
  in_name_of(name, [&] {
    for (const TensorType& type : types) check_type(type);
    infer_results(*this, {detail::addresses_of(types), values}, results);
  });
  return results;
}

Tensors Operator::run(const std::vector<Tensor>& tensors, const NamedAttributes& named,
                      std::span<const Tensor> out) const {
  return run_or_explain(*this, tensors, named, out, nullptr);
}

std::string Operator::explain(const std::vector<Tensor>& tensors, const NamedAttributes& named,
                              std::span<const Tensor> out) const {
  std::string explanation;
  run_or_explain(*this, tensors, named, out, &explanation);
  return explanation;
}

}  // namespace restride
