#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "restride/core/shape.hpp"

namespace restride {

/// An argument that is not a tensor: nothing, an integer, a list of integers or a word.
class Attribute {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a call lists its attributes as plain values.
  Attribute(std::nullopt_t /*none*/) {}
  template <std::integral Integer>
  Attribute(Integer value) : value_(static_cast<int64_t>(value)) {}
  Attribute(Ints values) : value_(std::move(values)) {}
  Attribute(const std::vector<int64_t>& values) : Attribute(Ints(values.begin(), values.end())) {}
  Attribute(std::initializer_list<int64_t> values) : Attribute(Ints(values)) {}
  Attribute(std::string_view word) : value_(std::in_place_type<std::string>, word) {}
  template <size_t kLength>
  Attribute(const char (&word)[kLength]) : Attribute(std::string_view(word)) {}
  Attribute(const std::string& word) : value_(word) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_none() const { return value_.index() == 0; }
  bool is_int() const { return std::holds_alternative<int64_t>(value_); }
  bool is_list() const { return std::holds_alternative<Ints>(value_); }
  bool is_word() const { return std::holds_alternative<std::string>(value_); }

  int64_t as_int() const { return std::get<int64_t>(value_); }
  /// A single integer counts as a list of one.
  std::span<const int64_t> as_ints() const {
    if (is_int()) return {&std::get<int64_t>(value_), 1};
    return std::get<Ints>(value_);
  }
  const std::string& as_word() const { return std::get<std::string>(value_); }

  /// As Python would write it.
  std::string to_string() const;

 private:
  std::variant<std::monostate, int64_t, Ints, std::string> value_;
};

}  // namespace restride
