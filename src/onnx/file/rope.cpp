#include "onnx/file/rope.hpp"

#include "core/arithmetic.hpp"
#include "onnx/file/wire.hpp"
#include "restride/ops/functions.hpp"

namespace restride::onnx {
namespace {

void stream_in_parts(std::string_view bytes, FunctionRef<void(std::string_view)> take) {
  constexpr size_t kPart = 8 * kMiB;
  for (size_t at = 0; at < bytes.size(); at += kPart) take(bytes.substr(at, kPart));
}

}  // namespace

void Rope::append(std::string_view bytes) {
  if (parts_.empty() || !std::holds_alternative<std::string>(parts_.back())) parts_.emplace_back();
  std::get<std::string>(parts_.back()) += bytes;
  size_ += std::ssize(bytes);
}

void Rope::append(const FileSpan& span) {
  if (span.bytes.size() <= kKiB) return append(span.bytes);
  parts_.emplace_back(span);
  size_ += std::ssize(span.bytes);
}

void Rope::append(int64_t size, std::function<Tensor()> make) {
  parts_.emplace_back(std::move(make));
  size_ += size;
}

void Rope::append(Rope other) {
  const int64_t total = size_ + other.size_;
  for (auto& part : other.parts_) {
    if (const auto* text = std::get_if<std::string>(&part))
      append(*text);
    else
      parts_.push_back(std::move(part));
  }
  size_ = total;
}

void Rope::append_field(uint32_t tag, Rope message) {
  append(encode_header(tag, message.size_));
  append(std::move(message));
}

void Rope::stream(FunctionRef<void(std::string_view)> take) const {
  for (const auto& part : parts_) {
    if (const auto* text = std::get_if<std::string>(&part)) {
      take(*text);
    } else if (const auto* span = std::get_if<FileSpan>(&part)) {
      stream_in_parts(span->bytes, [&](std::string_view bytes) {
        take(bytes);
        FileSpan::release(bytes);
      });
    } else {
      Tensor tensor = std::get<std::function<Tensor()>>(part)();
      if (!tensor.contiguous()) tensor = copy(tensor);
      stream_in_parts({reinterpret_cast<const char*>(tensor.data()),
                       static_cast<size_t>(byte_size(tensor.type()))},
                      take);
    }
  }
}

}  // namespace restride::onnx
