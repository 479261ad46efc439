// Calls with attributes given by name.

#include "restride/ops/operator.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/signature.hpp"
#include "restride/ops/call.hpp"

namespace restride {
namespace {

std::vector<Attribute> in_declared_order(const Operator& op, const NamedAttributes& named) {
  std::vector<std::string_view> names;
  for (const AttributeSpec& spec : op.attributes) names.emplace_back(spec.name);
  for (const auto& [name, value] : named) {
    if (std::ranges::find(names, name) == names.end()) {
      fail(ErrorCode::kType, "{}: there is no attribute {:?}, only: {}", op.name, name,
           fmt::join(names, ", "));
    }
  }
  std::vector<Attribute> attributes;
  for (const AttributeSpec& spec : op.attributes) {
    const auto given = named.find(spec.name);
    if (given == named.end() && !spec.default_value) {
      fail(ErrorCode::kType, "{}: the attribute {} is missing, and has no default", op.name,
           spec.name);
    }
    attributes.push_back(given != named.end() ? given->second : *spec.default_value);
  }
  return attributes;
}

template <class T>
std::vector<const T*> addresses_of(const std::vector<T>& items) {
  std::vector<const T*> addresses;
  addresses.reserve(items.size());
  for (const T& item : items) addresses.push_back(&item);
  return addresses;
}

Tensors run_or_explain(const Operator& op, const std::vector<Tensor>& tensors,
                       const NamedAttributes& named, std::span<const Tensor> out,
                       std::string* explanation) {
  const auto inputs = addresses_of(tensors);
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
  in_name_of(*this, [&] {
    for (TensorType type : types) {
      std::ranges::replace(type.shape, kUnknown, 1);
      byte_size(type);  // Refuses what no tensor could be.
    }
    infer_results(*this, {addresses_of(types), values}, results);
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
