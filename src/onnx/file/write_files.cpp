// The model's name is the only one that is ever replaced, and last. So whenever the process stops,
// that name leads to the old model with its old data, or to the new one with its own.

#include <optional>

#include "core/fail.hpp"
#include "onnx/file/pending_file.hpp"
#include "onnx/file/write.hpp"

namespace restride::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestMessage = INT32_MAX;

/// "m.onnx.data", or else "m.onnx.1.data" and so on.
fs::path fresh_data_path(const fs::path& model) {
  std::error_code ignored;  // Writing the file gives the better message.
  fs::path path = fs::path(model).concat(".data");
  for (int copy = 1; fs::exists(fs::symlink_status(path, ignored)); ++copy)
    path = fs::path(model).concat(formatted(".{}.data", copy));
  return path;
}

}  // namespace

Saved write_files(const GraphData& graph, const ModelFile& model, const fs::path& path,
                  const SaveOptions& options) {
  if (model.files.is_external_data(path))
    fail(ErrorCode::kValue, "{:?} holds the weights of the model that was loaded", path.string());
  const fs::path data_path = fresh_data_path(path);
  const std::string location = data_path.filename().string();
  const bool external = options.external_data.value_or(model.files.has_external_data());
  Encoded encoded = encode(graph, model, external ? location : "");
  if (encoded.model.size() > kLargestMessage && !external && !options.external_data)
    encoded = encode(graph, model, location);
  if (encoded.model.size() > kLargestMessage) {
    fail(ErrorCode::kValue, "the model's own file would have {} bytes, but the limit is {}",
         encoded.model.size(), kLargestMessage);
  }

  Saved saved{encoded.model.size() + encoded.data.size()};
  int64_t written = 0;
  const auto fill = [&](PendingFile& file, const Rope& rope) {
    rope.stream([&](std::string_view bytes) {
      file.write(bytes);
      if (options.progress) options.progress(written += std::ssize(bytes), saved.bytes);
    });
    file.finish();
  };
  PendingFile model_file(path, encoded.model.size(), path);
  std::optional<PendingFile> data_file;
  if (encoded.data.size() > 0)
    fill(data_file.emplace(data_path, encoded.data.size(), path), encoded.data);
  fill(model_file, encoded.model);
  if (data_file) {
    data_file->publish(/*replace=*/false);
    saved.data_file = data_path;
  }
  try {
    if (options.verify) options.verify(model_file.temporary_name());
    model_file.publish(/*replace=*/true);
  } catch (...) {
    if (data_file) unlink(data_path.c_str());
    throw;
  }
  return saved;
}

}  // namespace restride::onnx
