#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "onnx/file/data_files.hpp"
#include "onnx/file/schema.hpp"
#include "restride/graph/constant.hpp"

namespace restride::onnx {

/// A `TensorProto` in a model's file.
struct StoredTensor {
  /// Checks the message, and reads none of the elements. Its file of external data must be open.
  StoredTensor(std::string_view text, const DataFiles& files);

  /// Where the message keeps its elements, if that is another file.
  static std::optional<std::string_view> location_of(std::string_view message);
  /// Whether a field of this tag holds the elements or says where they are.
  static bool is_data_field(uint32_t tag);

  bool readable() const { return type.dtype.width > 0; }
  /// The size of its elements as raw data, or else of the message.
  int64_t bytes() const;
  Tensor read() const;

  FileSpan message;
  std::string_view name;
  ElementType element;
  TensorType type;
  /// The elements, unless they need decoding.
  std::optional<FileSpan> raw;
  bool external = false;
};

/// A constant whose origin is the stored tensor.
std::shared_ptr<const Constant> constant_of(std::string_view message, const DataFiles& files);

/// The messages within which tensors can lie.
enum class Message : uint8_t {
  kOther,
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor
};

/// What the field `tag` of such a message is.
Message message_in(Message outer, uint32_t tag);

}  // namespace restride::onnx
