#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace restride {

enum class InstructionSet : uint8_t {
  kBaseline,  ///< 16-byte vectors: SSSE3 on x86, NEON on Arm.
  kAvx2,
  kAvx512,  ///< With VBMI: Ice Lake, Zen 4 and later.
};

/// "avx512", "avx2", "ssse3", "neon" or "portable".
std::string_view to_string(InstructionSet set);

/// Those that this processor runs, best first.
std::vector<InstructionSet> supported_instruction_sets();

/// The one that kernels use: the best, unless `RESTRIDE_INSTRUCTION_SET` names another.
InstructionSet instruction_set();
void set_instruction_set(std::string_view name);

/// Results of at least this many bytes are written past the caches, with streaming stores. The
/// default suits the processor; `RESTRIDE_STREAMING_THRESHOLD` replaces it.
int64_t streaming_threshold();
void set_streaming_threshold(int64_t bytes);

}  // namespace restride
