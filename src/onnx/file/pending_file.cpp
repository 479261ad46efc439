// Writes go past the page cache where the file system allows. The bytes must reach the disk before
// the rename anyway, and filling fresh cache pages takes longer than a fast disk does.

#include "onnx/file/pending_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"

namespace restride::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBufferSize = 4 * kMiB;
constexpr int64_t kDiskBlock = 4096;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path unused_name_beside(const fs::path& path) {
  std::random_device random;
  return folder_of(path) / formatted(".restride-{:08x}{:08x}.onnx", random(), random());
}

/// The only way to name a file that has none.
std::string path_of_descriptor(int file) { return formatted("/proc/self/fd/{}", file); }

}  // namespace

PendingFile::PendingFile(fs::path path, int64_t size, const fs::path& like)
    : path_(std::move(path)),
      buffer_size_(std::min(size + 1, kBufferSize)),
      memory_({kUInt8, {2 * buffer_size_ + kDiskBlock}}) {
  buffers_[0] = memory_.mutable_data() + kDiskBlock - misalignment(memory_.data(), kDiskBlock);
  buffers_[1] = buffers_[0] + buffer_size_;

  struct stat old {};
  const bool replaces = stat(like.c_str(), &old) == 0;
  if (replaces && S_ISDIR(old.st_mode)) fail_on_file("cannot write", path_.string(), EISDIR);
  if (replaces && !S_ISREG(old.st_mode))
    fail(ErrorCode::kValue, "{:?} is not a regular file", path_.string());
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  file_ = Descriptor(open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file_.is_open() || access(path_of_descriptor(file_.get()).c_str(), F_OK) != 0) {
    fs::path name = unused_name_beside(path_);
    file_ = Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file_.is_open()) fail_on_file("cannot write", path_.string());
    temporary_ = std::move(name);
  }
  if (replaces) fchmod(file_.get(), mode);
  // Where it is refused for any other reason, the writes find out.
  if (size > 0 && fallocate(file_.get(), 0, 0, size) != 0 && errno == ENOSPC) {
    if (!temporary_.empty()) unlink(temporary_.c_str());
    fail_on_file("cannot write", path_.string(), ENOSPC);
  }
  set_direct(size >= kBufferSize);
}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::set_direct(bool direct) {
  direct_ = fcntl(file_.get(), F_SETFL, direct ? O_DIRECT : 0) == 0 && direct;
}

void PendingFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const int64_t count = std::min(std::ssize(bytes), buffer_size_ - filled_);
    std::memcpy(buffers_[0] + filled_, bytes.data(), count);
    bytes.remove_prefix(count);
    if ((filled_ += count) == buffer_size_) flush();
  }
}

void PendingFile::flush() {
  if (writing_.valid()) writing_.get();
  std::swap(buffers_[0], buffers_[1]);
  const std::string_view full(reinterpret_cast<const char*>(buffers_[1]),
                              std::exchange(filled_, 0));
  // Deferred where no thread can be had.
  writing_ =
      std::async(std::launch::async | std::launch::deferred, [this, full] { write_out(full); });
}

void PendingFile::write_out(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EINVAL && direct_) {
      set_direct(false);  // The last part is no whole number of blocks.
    } else if (errno != EINTR) {
      fail_on_file("cannot write", path_.string());
    }
  }
}

void PendingFile::finish() {
  if (writing_.valid()) writing_.get();
  write_out({reinterpret_cast<const char*>(buffers_[0]), static_cast<size_t>(filled_)});
  if (fsync(file_.get()) != 0) fail_on_file("cannot write", path_.string());
}

const fs::path& PendingFile::temporary_name() {
  if (temporary_.empty()) {
    fs::path name = unused_name_beside(path_);
    if (linkat(AT_FDCWD, path_of_descriptor(file_.get()).c_str(), AT_FDCWD, name.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      fail_on_file("cannot write", path_.string());
    }
    temporary_ = std::move(name);
  }
  return temporary_;
}

void PendingFile::publish(bool replace) {
  const Descriptor folder(open(folder_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const char* temporary = temporary_name().c_str();
  // An empty file claims the name, which works on every file system.
  if (!replace &&
      !Descriptor(open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666)).is_open()) {
    fail_on_file("cannot write", path_.string());
  }
  if (rename(temporary, path_.c_str()) != 0) fail_on_file("cannot write", path_.string());
  temporary_.clear();
  // Not every file system syncs folders, and the file is in place by now.
  if (folder.is_open()) fsync(folder.get());
}

}  // namespace restride::onnx
