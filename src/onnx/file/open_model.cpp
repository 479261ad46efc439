#include "core/fail.hpp"
#include "onnx/file/read.hpp"
#include "onnx/file/stored_tensor.hpp"
#include "onnx/file/wire.hpp"

namespace restride::onnx {
namespace {

/// What people have under the name of a model when a download or an export went wrong.
void refuse_other_formats(std::string_view bytes) {
  constexpr std::pair<std::string_view, const char*> kBeginnings[] = {
      {"version https://git-lfs", "a Git LFS pointer: `git lfs pull` fetches the model"},
      {"PK\3\4", "a ZIP archive, as PyTorch's checkpoints are"},
      {"\x1f\x8b", "compressed with gzip"},
      {"<", "HTML or ONNX's text form"},
      {"{", "JSON"},
  };
  if (bytes.empty()) fail(ErrorCode::kValue, "it is empty");
  for (const auto& [beginning, format] : kBeginnings) {
    if (bytes.starts_with(beginning))
      fail(ErrorCode::kValue, "it is not binary ONNX, but {}", format);
  }
}

void open_tensor(std::string_view message, DataFiles& files) {
  try {
    if (const auto location = StoredTensor::location_of(message)) files.open(*location);
    const StoredTensor checked(message, files);
  } catch (const Error& error) {
    throw Error(
        error.code(),
        formatted("tensor {:?}: {}", bytes_field(message, TensorProto::kName), error.what()),
        error.system_code());
  }
}

/// Also those within what is only carried, such as functions.
void open_tensors(Message kind, std::string_view message, int depth, DataFiles& files) {
  if (kind == Message::kTensor) return open_tensor(message, files);
  if (kind == Message::kGraph && depth++ > kDeepestNesting)
    fail(ErrorCode::kValue, "its subgraphs nest deeper than the limit of {}", kDeepestNesting);
  for_each_field(message, [&](const Field& field) {
    const Message inner = message_in(kind, field.tag);
    if (inner != Message::kOther) open_tensors(inner, field.bytes(), depth, files);
  });
}

}  // namespace

ModelFile open_model(const std::filesystem::path& path) {
  ModelFile model{DataFiles(path)};
  model.message = model.files.model()->bytes();
  refuse_other_formats(model.message);
  int graphs = 0;
  int opsets = 0;
  for_each_field(model.message, [&](const Field& field) {
    if (field.tag == ModelProto::kIrVersion) model.ir_version = field.integer();
    if (field.tag == ModelProto::kGraph) ++graphs;
    if (field.tag == ModelProto::kTrainingInfo) model.has_training_info = true;
    if (field.tag != ModelProto::kOpsetImport) return;
    ++opsets;
    const std::string_view domain = bytes_field(field.bytes(), OpsetProto::kDomain);
    if (domain.empty() || domain == "ai.onnx")
      model.opset = integer_field(field.bytes(), OpsetProto::kVersion);
  });
  if (graphs != 1)
    fail(ErrorCode::kValue, "it has {} graphs, so it is truncated or not an ONNX model", graphs);
  if (model.ir_version < 3)
    fail(ErrorCode::kValue, "its IR version is {}, but must be 3 or later", model.ir_version);
  if (opsets == 0) fail(ErrorCode::kValue, "it imports no opset, so it may be truncated");
  open_tensors(Message::kModel, model.message, 0, model.files);
  return model;
}

}  // namespace restride::onnx
