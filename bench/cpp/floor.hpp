#pragma once

#include <cstddef>

namespace restride::bench {

/// The seconds that it takes to copy `bytes` between two warm buffers by the fastest plain means:
/// `memcpy`, a vector loop or streaming stores, on one thread or all. Uses nothing of the library.
double copy_floor(size_t bytes);

}  // namespace restride::bench
