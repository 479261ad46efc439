#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "onnx/file/mapped_file.hpp"

namespace restride::onnx {

/// A model's own file, and those that hold its external data.
class DataFiles {
 public:
  DataFiles() = default;
  explicit DataFiles(const std::filesystem::path& model);

  /// Null for a graph that was built in memory.
  const std::shared_ptr<const MappedFile>& model() const { return model_; }

  /// Maps a file of external data. Throws where `location` leads out of the model's folder.
  void open(std::string_view location);
  /// One that `open` has been given.
  const std::shared_ptr<const MappedFile>& at(std::string_view location) const;

  bool has_external_data() const { return !by_path_.empty(); }
  bool is_external_data(const std::filesystem::path& path) const;
  int64_t total_bytes() const;

 private:
  using Mapping = std::shared_ptr<const MappedFile>;

  std::filesystem::path path_;
  Mapping model_;
  std::map<std::string, Mapping, std::less<>> by_location_;
  std::map<std::filesystem::path, Mapping> by_path_;
};

}  // namespace restride::onnx
