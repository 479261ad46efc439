#pragma once

#include <memory>

#include "graph/program.hpp"

namespace restride {

/// The program for a trace, whose data are its constants. Traces that differ only in the contents
/// and the addresses of these share one program, which refers to none of them.
class TracedProgram {
 public:
  /// `trace` and `wanted` must outlive it.
  TracedProgram(const Graph& trace, std::span<const ValueId> wanted);

  const Program& program() const { return *program_; }

  /// As `Program::fill` where `are_new`, and otherwise as `Program::run_into`.
  void run(std::span<const Tensor> results, bool are_new, std::string* explanation) const;

 private:
  Recipe recipe() const;

  const Graph& trace_;
  std::span<const ValueId> wanted_;
  SmallVector<ValueId, 2> fed_;
  SmallVector<Tensor, 2> feeds_;
  std::shared_ptr<const Program> program_;
};

}  // namespace restride
