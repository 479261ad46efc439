#pragma once

#include <mutex>

namespace restride {

/// Locks one of a fixed set of mutexes, none of which is ever locked in the child of a `fork`.
/// Objects share them, so nothing else may be locked, and no tensor freed, while one is held.
std::unique_lock<std::mutex> lock_object(const void* object);

}  // namespace restride
