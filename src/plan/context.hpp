#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/arithmetic.hpp"
#include "restride/core/threads.hpp"
#include "restride/kernels/instruction_set.hpp"

namespace restride {

/// The size of an ordinary tile.
inline constexpr int64_t kTileBytes = 32 * kKiB;

/// How moves are to be carried out.
struct Context {
  InstructionSet set = instruction_set();
  int threads = num_threads();
  bool stream = false;
  bool prefetch = false;
  /// Where given, nothing is moved: each step describes itself here instead.
  std::string* explanation = nullptr;
  int depth = 1;
  int64_t tile_bytes = kTileBytes;
  // Each is false while the scratch that it would take is in use.
  bool may_stage_indices = true;
  bool may_stage_source = true;

  /// For the steps within one tile, which has one thread and stays in its cache.
  Context within_tile() const {
    return {set,
            1,
            false,
            prefetch,
            explanation,
            depth + 1,
            kTileBytes,
            may_stage_indices,
            may_stage_source};
  }

  /// The threads that work worth `bytes` of copying deserves. A thread's share has to take longer
  /// than waking it does.
  int threads_for(int64_t bytes) const {
    return static_cast<int>(std::clamp<int64_t>(bytes / (192 * kKiB), 1, threads));
  }

  void explain(const std::string& line) const {
    *explanation += std::string(2 * static_cast<size_t>(depth), ' ') + line + "\n";
  }
};

}  // namespace restride
