#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What the operating system says of the processor.
namespace restride {

/// The CPUs that this process may keep busy: its affinity mask, cut to its container's quota.
int usable_cpus();

/// The tightest CPU quota, rounded up, on the process's control group and those above it. Reads
/// both cgroup v1 and v2 below `root`.
std::optional<int> cpu_quota(const std::string& root = "");

/// The size of the last-level cache that one core can use.
int64_t last_level_cache_bytes();

}  // namespace restride
