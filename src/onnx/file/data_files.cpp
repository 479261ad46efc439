#include "onnx/file/data_files.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace restride::onnx {
namespace {

namespace fs = std::filesystem;

fs::path without_links(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail_on_file("cannot open", path.string(), error.value());
  return real;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

DataFiles::DataFiles(const fs::path& model)
    : path_(model), model_(std::make_shared<const MappedFile>(model)) {}

void DataFiles::open(std::string_view location) {
  if (by_location_.contains(location)) return;
  const auto refuse = [&](std::string_view fault) {
    fail(ErrorCode::kValue, "its external data location {:?} {}", location, fault);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string_view::npos) refuse("names no file");
  if (relative.is_absolute()) refuse("is absolute, but must lie in the model's folder");
  if (*relative.begin() == "..") refuse("leaves the model's folder");

  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  const fs::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  const fs::path real = without_links(folder / location);
  if (!lies_in(real, without_links(folder)) && !lies_in(real, without_links(path_).parent_path()))
    refuse("is a link that leaves the model's folder");
  if (!by_path_.contains(real)) by_path_.emplace(real, std::make_shared<const MappedFile>(real));
  by_location_.emplace(location, by_path_.at(real));
}

const std::shared_ptr<const MappedFile>& DataFiles::at(std::string_view location) const {
  const auto found = by_location_.find(location);
  if (found == by_location_.end())
    fail(ErrorCode::kValue, "the model's file has changed since it was loaded");
  return found->second;
}

bool DataFiles::is_external_data(const fs::path& path) const {
  std::error_code missing;
  return by_path_.contains(fs::canonical(path, missing));
}

int64_t DataFiles::total_bytes() const {
  int64_t bytes = model_ ? std::ssize(model_->bytes()) : 0;
  for (const auto& [path, file] : by_path_) bytes += std::ssize(file->bytes());
  return bytes;
}

}  // namespace restride::onnx
