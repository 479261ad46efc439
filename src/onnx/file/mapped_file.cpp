#include "onnx/file/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "onnx/file/descriptor.hpp"

namespace restride::onnx {

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.is_open() || fstat(file.get(), &status) != 0)
    fail_on_file("cannot open", path.string());
  if (S_ISDIR(status.st_mode)) fail_on_file("cannot open", path.string(), EISDIR);
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::kValue, "{:?} is not a regular file", path.string());
  if (status.st_size == 0) return;
  void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) fail_on_file("cannot map", path.string());
  bytes_ = {static_cast<const char*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void FileSpan::release(std::string_view part) {
  if (std::ssize(part) < 64 * kKiB) return;
  const int64_t before = misalignment(part.data(), sysconf(_SC_PAGESIZE));
  madvise(const_cast<char*>(part.data()) - before, part.size() + before, MADV_DONTNEED);
}

Tensor FileSpan::as_tensor(TensorType type) const {
  const std::shared_ptr<const void> owner(
      bytes.data(), [span = *this](const void* /*data*/) { release(span.bytes); });
  return {bytes.data(), std::move(type), {}, owner};
}

}  // namespace restride::onnx
