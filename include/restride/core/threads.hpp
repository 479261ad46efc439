#pragma once

#include <cstdint>

namespace restride {

inline constexpr int kMaxThreads = 1024;

/// The most threads that one call uses, the caller's included. The default is
/// `RESTRIDE_NUM_THREADS`, or else what CPU affinity and the container's quota allow. It is 1 after
/// `fork`.
int num_threads();
void set_num_threads(int64_t count);

}  // namespace restride
