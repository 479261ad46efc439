#include "plan/run_move.hpp"

#include "plan/entries.hpp"
#include "plan/normalise.hpp"
#include "plan/plan.hpp"
#include "plan/staged.hpp"
#include "plan/staged_indices.hpp"
#include "plan/two_passes.hpp"

namespace restride {
namespace {

/// Below this, planning several moves costs more than they save.
constexpr int64_t kFewestForDetours = 2048;

/// Several steps in vectors, for a move with indices or lengths that has no vector kernel.
std::optional<bool> try_detours(const Move& move, const Context& context) {
  std::optional<bool> valid;
  if (move.mirrors()) valid = try_by_entries(move, context);
  if (!valid && has_interleaved_lengths(move)) valid = try_without_tail(move, context);
  if (!valid) valid = try_in_two_passes(move, context);
  return valid ? valid : try_staged(move, context);
}

}  // namespace

bool run_move(Move& move, const Context& context) {
  if (move.width == 0 || move.size() == 0) return true;
  normalise(move);
  if (context.explanation != nullptr) context.explain("move: " + to_string(move));
  if (context.may_stage_indices && needs_staged_indices(move))
    return run_with_staged_indices(move, context);
  if (!context.may_stage_source || move.size() < kFewestForDetours ||
      std::ranges::none_of(move.axes, depends_on_values)) {
    return Plan(move, context).run();
  }
  Move direct = move;
  const Plan plan(direct, context);
  if (plan.is_scalar()) {
    if (const auto valid = try_detours(move, context)) return *valid;
  }
  return plan.run();
}

}  // namespace restride
