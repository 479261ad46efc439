#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "restride/core/tensor.hpp"

namespace restride::onnx {

/// A file as read-only memory. It holds no descriptor, since a model may have thousands of files.
class MappedFile {
 public:
  /// Throws unless `path` is a regular file.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

/// Part of a mapped file.
struct FileSpan {
  /// Takes the pages of `part` out of the process's resident memory. They stay readable.
  static void release(std::string_view part);

  /// A view that releases its pages when its last copy goes.
  Tensor as_tensor(TensorType type) const;

  std::shared_ptr<const MappedFile> file;
  std::string_view bytes;
};

}  // namespace restride::onnx
