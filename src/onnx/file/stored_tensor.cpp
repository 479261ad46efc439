#include "onnx/file/stored_tensor.hpp"

#include <charconv>
#include <cstring>

#include "core/fail.hpp"
#include "onnx/file/wire.hpp"
#include "restride/graph/nodes.hpp"

namespace restride::onnx {
namespace {

std::optional<std::string_view> external_entry(std::string_view message, std::string_view key) {
  std::optional<std::string_view> value;
  for_each_field(message, [&](const Field& field) {
    if (field.tag == TensorProto::kExternalData &&
        bytes_field(field.bytes(), EntryProto::kKey) == key)
      value = bytes_field(field.bytes(), EntryProto::kValue);
  });
  return value;
}

std::optional<uint64_t> external_number(std::string_view message, std::string_view key) {
  const auto text = external_entry(message, key);
  if (!text) return std::nullopt;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (error != std::errc() || end != text->data() + text->size())
    fail(ErrorCode::kValue, "its external data {} is {:?}, but must be a number", key, *text);
  return number;
}

/// `size` is negative where the type does not tell it.
FileSpan external_span(std::string_view message, std::string_view location, int64_t size,
                       const DataFiles& files) {
  const auto& file = files.at(location);
  const uint64_t available = file->bytes().size();
  const uint64_t offset = external_number(message, "offset").value_or(0);
  uint64_t length = external_number(message, "length").value_or(0);
  if (length == 0) length = size >= 0 ? size : available - std::min(offset, available);
  if (offset > available || length > available - offset) {
    fail(ErrorCode::kValue, "{:?} is truncated: it has {} bytes, but must hold {} from offset {}",
         location, available, length, offset);
  }
  return {file, file->bytes().substr(offset, length)};
}

bool holds_floats(uint32_t tag) {
  return tag == TensorProto::kFloatData || tag == TensorProto::kDoubleData;
}

}  // namespace

std::optional<std::string_view> StoredTensor::location_of(std::string_view message) {
  if (integer_field(message, TensorProto::kDataLocation) != 1) return std::nullopt;
  return external_entry(message, "location").value_or("");
}

bool StoredTensor::is_data_field(uint32_t tag) {
  return (tag >= TensorProto::kFloatData && tag <= TensorProto::kUInt64Data &&
          tag != TensorProto::kName) ||
         tag == TensorProto::kExternalData || tag == TensorProto::kDataLocation;
}

StoredTensor::StoredTensor(std::string_view text, const DataFiles& files)
    : message{files.model(), text},
      element(element_type(integer_field(text, TensorProto::kDataType))) {
  int64_t listed_bytes = 0;
  int64_t lists = 0;
  std::string_view last_list;
  for_each_field(text, [&](const Field& field) {
    if (field.tag == TensorProto::kName) name = field.bytes();
    if (field.tag == TensorProto::kRawData) raw = {files.model(), field.bytes()};
    if (field.tag == TensorProto::kSegment) element = element_type(0);
    if (field.tag == TensorProto::kDims) {
      field.for_each_integer([&](int64_t extent) {
        if (extent < 0) fail(ErrorCode::kValue, "an extent is {}, but must be 0 or more", extent);
        if (type.shape.size() <= kMaxRank) type.shape.push_back(extent);
      });
    }
    if (field.tag == element.field) {
      last_list = field.payload;
      listed_bytes += std::ssize(last_list);
      ++lists;
    }
  });
  type.dtype = element.dtype;
  byte_size({kComplex128, type.shape});  // Throws unless any size below can be computed.
  const int64_t count = element_count(type.shape);
  const int64_t size = element.bits == 0 ? -1
                       : readable()      ? count * type.dtype.width
                                         : (count * element.bits + 7) / 8;
  if (const auto location = location_of(text)) {
    raw = external_span(text, *location, size, files);
    external = true;
  } else if (lists > 0 && (!raw || raw->bytes.empty())) {
    raw.reset();
    if (holds_floats(element.field) && lists == 1) raw = {files.model(), last_list};
  }
  // A listed element takes at least a byte, so a small file cannot ask for much memory.
  if (raw ? size >= 0 && std::ssize(raw->bytes) != size : readable() && listed_bytes < count) {
    fail(ErrorCode::kValue, "it has {} bytes of data, but {} of shape {} needs {}",
         raw ? std::ssize(raw->bytes) : listed_bytes, type.dtype.name(), to_string(type.shape),
         size);
  }
}

int64_t StoredTensor::bytes() const {
  if (raw) return std::ssize(raw->bytes);
  return readable() ? byte_size(type) : std::ssize(message.bytes);
}

Tensor StoredTensor::read() const {
  if (raw && !raw->bytes.empty()) return raw->as_tensor(type);
  Tensor tensor(type);
  const int64_t size = byte_size(type);
  int64_t filled = 0;
  const auto append = [&](const void* bytes, int64_t count) {
    if (filled + count <= size) std::memcpy(tensor.mutable_data() + filled, bytes, count);
    filled += count;
  };
  for_each_field(message.bytes, [&](const Field& field) {
    if (field.tag != element.field) return;
    if (holds_floats(field.tag)) return append(field.payload.data(), std::ssize(field.payload));
    field.for_each_integer([&](int64_t value) {
      if (type.dtype == kBool) value = value != 0 ? 1 : 0;
      append(&value, type.dtype.width);
    });
  });
  FileSpan::release(message.bytes);
  if (filled != size) {
    fail(ErrorCode::kValue, "tensor {:?} has {} elements, but its shape is {}", name,
         filled / type.dtype.width, to_string(type.shape));
  }
  return tensor;
}

std::shared_ptr<const Constant> constant_of(std::string_view message, const DataFiles& files) {
  auto stored = std::make_shared<const StoredTensor>(message, files);
  Constant::Recipe recipe{.type = stored->type,
                          .bytes = stored->raw ? stored->bytes() : std::ssize(message),
                          .make = {},
                          .cost = stored->raw ? 0 : 1,
                          .origin = stored};
  if (stored->readable()) recipe.make = [stored] { return stored->read(); };
  return std::make_shared<const Constant>(std::move(recipe));
}

Message message_in(Message outer, uint32_t tag) {
  struct Nesting {
    Message outer;
    uint32_t tag;
    Message inner;
  };
  using enum Message;
  static constexpr Nesting kNestings[] = {
      {kModel, ModelProto::kGraph, kGraph},
      {kModel, ModelProto::kTrainingInfo, kTraining},
      {kModel, ModelProto::kFunctions, kFunction},
      {kTraining, TrainingProto::kInitialization, kGraph},
      {kTraining, TrainingProto::kAlgorithm, kGraph},
      {kFunction, FunctionProto::kNode, kNode},
      {kFunction, FunctionProto::kAttribute, kAttribute},
      {kGraph, GraphProto::kNode, kNode},
      {kGraph, GraphProto::kInitializer, kTensor},
      {kGraph, GraphProto::kSparseInitializer, kSparseTensor},
      {kNode, NodeProto::kAttribute, kAttribute},
      {kAttribute, AttributeProto::kTensor, kTensor},
      {kAttribute, AttributeProto::kTensors, kTensor},
      {kAttribute, AttributeProto::kGraph, kGraph},
      {kAttribute, AttributeProto::kGraphs, kGraph},
      {kAttribute, AttributeProto::kSparseTensor, kSparseTensor},
      {kAttribute, AttributeProto::kSparseTensors, kSparseTensor},
      {kSparseTensor, SparseTensorProto::kValues, kTensor},
      {kSparseTensor, SparseTensorProto::kIndices, kTensor},
  };
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.tag == tag) return nesting.inner;
  }
  return kOther;
}

}  // namespace restride::onnx
