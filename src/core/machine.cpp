#include "core/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/arithmetic.hpp"
#include "restride/core/threads.hpp"

namespace restride {
namespace {

/// The quota in one control group's folder. "max" and -1 both mean none.
std::optional<int> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), kMaxThreads));
}

int cpus_in_affinity_mask() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Lines are "0::/path" in v2 and "3:cpu,cpuacct:/path" in v1.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Up to the mount itself, which is the group where a container sees only its own.
    for (size_t end = path.size(); end != std::string::npos;) {
      if (const auto quota = quota_in(mount + path.substr(0, end))) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      end = end == 0 ? std::string::npos : path.rfind('/', end - 1);
    }
  }
  return tightest;
}

int usable_cpus() {
  return std::clamp(cpus_in_affinity_mask(), 1, cpu_quota().value_or(kMaxThreads));
}

int64_t last_level_cache_bytes() {
  // Not sysconf: on AMD it adds up the caches of all core complexes.
  for (const char* level : {"3", "2"}) {
    int64_t kibibytes = 0;
    std::ifstream(std::string("/sys/devices/system/cpu/cpu0/cache/index") + level + "/size") >>
        kibibytes;
    if (kibibytes > 0) return kibibytes * kKiB;
  }
  return 32 * kMiB;
}

}  // namespace restride
