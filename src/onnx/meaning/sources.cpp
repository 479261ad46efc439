// The nodes that read no tensor's elements: constants, and questions about a shape.

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "onnx/file/stored_tensor.hpp"
#include "onnx/file/wire.hpp"
#include "onnx/meaning/inference.hpp"
#include "ops/rules.hpp"

namespace restride::onnx {
namespace {

using namespace symbolic;

std::shared_ptr<const Constant> constant_from(const void* bytes, DType dtype, Shape shape) {
  return std::make_shared<const Constant>(copy(Tensor(bytes, {dtype, std::move(shape)})));
}

std::shared_ptr<const Constant> tensor_attribute(const Site& site) {
  const auto value = site.attributes().attribute("value");
  if (!value) return nullptr;
  return constant_of(bytes_field(*value, AttributeProto::kTensor), site.model().files);
}

std::shared_ptr<const Constant> floats_attribute(std::string_view message, bool is_list) {
  std::string bytes;
  for_each_field(message, [&](const Field& field) {
    if (field.tag == (is_list ? AttributeProto::kFloats : AttributeProto::kFloat))
      bytes += field.payload;
  });
  if (!is_list) bytes.resize(sizeof(float));
  return constant_from(bytes.data(), kFloat32, is_list ? Shape{std::ssize(bytes) / 4} : Shape{});
}

/// Sparse and string values are left as they are.
void infer_constant(Site& site) {
  const NodeOrigin& attributes = site.attributes();
  auto& constant = site.result_constant = tensor_attribute(site);
  if (!constant) {
    const int64_t number = attributes.integer("value_int", 0);
    if (attributes.attribute("value_int")) constant = constant_from(&number, kInt64, {});
    if (const auto list = attributes.integers("value_ints"))
      constant = constant_from(list->data(), kInt64, {std::ssize(*list)});
    if (const auto one = attributes.attribute("value_float"))
      constant = floats_attribute(*one, false);
    if (const auto list = attributes.attribute("value_floats"))
      constant = floats_attribute(*list, true);
  }
  if (constant) site.results[0] = {constant->type().dtype, constant->type().shape};
}

void infer_constant_of_shape(Site& site) {
  const auto value = tensor_attribute(site);
  if (value && element_count(value->type().shape) != 1)
    fail(ErrorCode::kValue, "value has shape {}, but must hold one element",
         to_string(value->type().shape));
  const auto shape = site.integers(0);
  if (shape &&
      std::ranges::any_of(*shape, [](int64_t extent) { return is_number(extent) && extent < 0; }))
    fail(ErrorCode::kValue, "an extent is negative");
  site.results[0] = {value ? value->type().dtype : kFloat32, shape};
}

Steps lower_constant_of_shape(const Site& site) {
  Steps steps = Steps().then("broadcast_to", {site.result_shape()});
  steps.source = fill_value(site);
  return steps;
}

void infer_shape(Site& site) {
  site.results[0] = {kInt64, Shape{kAnyInteger}};
  const Shape* x = site.shape(0);
  if (x == nullptr) return;
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    return std::max(site.attributes().integer(name, otherwise), kOpenEnd + 1);
  };
  const builtin::Span span(std::ssize(*x), bound("start", 0), bound("end", INT64_MAX));
  site.contents.emplace(x->begin() + span.start, x->begin() + span.start + span.count);
  site.results[0].shape = {span.count};
}

void infer_size(Site& site) {
  site.results[0] = {kInt64, Shape()};
  if (const Shape* x = site.shape(0))
    site.contents = {std::accumulate(x->begin(), x->end(), int64_t{1}, multiply)};
}

}  // namespace

Tensor fill_value(const Site& site) {
  const auto value = tensor_attribute(site);
  return value ? reshape(value->read(), {}) : Tensor::scalar(0.0F);
}

void add_sources(Meanings& meanings) {
  meanings.add({"Constant"}, {.infer = infer_constant, .least_inputs = 0, .is_inferred = true});
  meanings.add({"ConstantOfShape"},
               {.infer = infer_constant_of_shape, .lower = lower_constant_of_shape, .operands = 0});
  meanings.add({"Shape"}, {.infer = infer_shape, .is_inferred = true});
  meanings.add({"Size"}, {.infer = infer_size, .is_inferred = true});
}

}  // namespace restride::onnx
