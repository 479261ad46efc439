#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Settings from environment variables. An unset or blank variable gives nothing; one that cannot be
// read is an error that names it.
namespace restride {

std::optional<std::string_view> environment_text(const char* name);

/// A whole number from 1 to `most`.
std::optional<int64_t> environment_count(const char* name, int64_t most);

/// A number of bytes, such as "1048576", "256M" or "2 GiB". Units are powers of 1024.
std::optional<int64_t> environment_bytes(const char* name);

}  // namespace restride
