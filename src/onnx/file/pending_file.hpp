#pragma once

#include <filesystem>
#include <future>
#include <string_view>

#include "onnx/file/descriptor.hpp"
#include "restride/core/tensor.hpp"

namespace restride::onnx {

/// A file that appears under its name only when it is whole and on the disk. Until then it has no
/// name where the file system allows, so that even a killed process leaves nothing behind.
class PendingFile {
 public:
  /// Takes the room for `size` bytes at once, so that a full disk shows before the work is done.
  /// The permissions are those of the file `like`, if it exists.
  PendingFile(std::filesystem::path path, int64_t size, const std::filesystem::path& like);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void write(std::string_view bytes);
  /// Returns when all is on the disk.
  void finish();

  /// A name beside the final one, under which the finished file can be read.
  const std::filesystem::path& temporary_name();
  /// Gives the file its name, in one step. Without `replace`, the name must be free.
  void publish(bool replace);

 private:
  void flush();
  void write_out(std::string_view bytes);
  void set_direct(bool direct);

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  Descriptor file_;
  bool direct_ = false;
  int64_t buffer_size_;
  Tensor memory_;
  Byte* buffers_[2] = {};  ///< The first is filled while the second is written.
  int64_t filled_ = 0;
  std::future<void> writing_;  ///< Last, so that it ends before what it uses goes.
};

}  // namespace restride::onnx
