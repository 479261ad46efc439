#include "graph/program_cache.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/locks.hpp"

namespace restride {
namespace {

uint64_t hash_of(const ProgramKey& key) {
  uint64_t hash = 0;
  for (const int64_t word : key.words()) hash = std::rotl(hash, 11) + static_cast<uint64_t>(word);
  return hash;
}

}  // namespace

void ProgramKey::add_list(std::span<const int64_t> numbers) {
  add(std::ssize(numbers));
  words_.append(numbers.begin(), numbers.end());
}

void ProgramKey::add_layout(const Tensor& tensor) {
  add_list(tensor.shape());
  words_.append(tensor.strides().begin(), tensor.strides().end());
}

void ProgramKey::add_bytes(const void* bytes, int64_t count) {
  add(count);
  const size_t at = words_.size();
  words_.resize(at + (count + 7) / 8, 0);
  if (count > 0) std::memcpy(&words_[at], bytes, count);
}

size_t ProgramCache::place_of(const ProgramKey& key, uint64_t hash) const {
  for (size_t i = 0; i < size_; ++i) {
    if (hashes_[i] == hash && std::ranges::equal(entries_[i].key, key.words())) return i;
  }
  return size_;
}

std::shared_ptr<const Program> ProgramCache::find(const ProgramKey& key) {
  const uint64_t hash = hash_of(key);
  const auto lock = lock_object(this);
  const size_t place = place_of(key, hash);
  if (place == size_) return nullptr;
  last_uses_[place] = ++clock_;
  return entries_[place].program;
}

void ProgramCache::add(const ProgramKey& key, std::shared_ptr<const Program> program) {
  const uint64_t hash = hash_of(key);
  const auto lock = lock_object(this);
  size_t place = place_of(key, hash);
  if (place < size_) return;  // Another thread was first.
  if (size_ == kCapacity) place = std::ranges::min_element(last_uses_) - last_uses_.begin();
  entries_[place].key.assign(key.words().begin(), key.words().end());
  entries_[place].program.swap(program);  // The one that gives way is freed unlocked.
  hashes_[place] = hash;
  last_uses_[place] = ++clock_;
  size_ = std::max(size_, place + 1);
}

size_t ProgramCache::size() const {
  const auto lock = lock_object(this);
  return size_;
}

}  // namespace restride
