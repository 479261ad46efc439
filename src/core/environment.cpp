#include "core/environment.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <string>

#include "core/fail.hpp"

namespace restride {
namespace {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

/// Takes the number off the front of `text`. Gives -1 where there is none.
int64_t take_number(std::string_view& text) {
  int64_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  text = trim(text.substr(end - text.data()));
  return number;
}

/// The bytes in one `unit`, or 0 where it is not a unit.
int64_t unit_size(std::string_view unit) {
  std::string lower(unit);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(letter & 0x7f));
  if (lower.empty() || lower == "b") return 1;
  const size_t power = std::string_view("kmgt").find(lower[0]);
  const std::string rest = lower.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return 0;
  return int64_t{1} << (10 * (power + 1));
}

}  // namespace

std::optional<std::string_view> environment_text(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || trim(value).empty()) return std::nullopt;
  return trim(value);
}

std::optional<int64_t> environment_count(const char* name, int64_t most) {
  const auto text = environment_text(name);
  if (!text) return std::nullopt;
  std::string_view rest = *text;
  const int64_t count = take_number(rest);
  if (count < 1 || count > most || !rest.empty()) {
    fail(ErrorCode::kValue, "{} is {:?}, but must be a whole number from 1 to {}", name, *text,
         most);
  }
  return count;
}

std::optional<int64_t> environment_bytes(const char* name) {
  const auto text = environment_text(name);
  if (!text) return std::nullopt;
  std::string_view rest = *text;
  const int64_t number = take_number(rest);
  const int64_t unit = unit_size(rest);
  int64_t bytes = 0;
  if (number < 0 || unit == 0 || __builtin_mul_overflow(number, unit, &bytes)) {
    fail(ErrorCode::kValue, "{} is {:?}, but must be a whole size such as 0, 1048576, 256M or 2GiB",
         name, *text);
  }
  return bytes;
}

}  // namespace restride
