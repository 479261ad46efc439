#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace restride::bench {

/// The seconds that it takes to copy `bytes` between two warm buffers by the fastest plain means:
/// `memcpy`, a vector loop or streaming stores, on one thread or all. Uses nothing of the library.
double copy_floor(size_t bytes);

/// Seconds to read those cache lines of a warm buffer once, in their rising order.
double read_floor(std::span<const uint32_t> lines);

}  // namespace restride::bench
