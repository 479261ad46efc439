#include "plan/run_move.hpp"

#include "plan/normalise.hpp"
#include "plan/plan.hpp"
#include "plan/staged_indices.hpp"
#include "plan/transposed.hpp"

namespace restride {

bool run_move(Move& move, const Context& context) {
  if (move.width == 0 || move.size() == 0) return true;
  normalise(move);
  if (context.explanation != nullptr) context.explain("move: " + to_string(move));
  if (context.may_stage_indices && needs_staged_indices(move))
    return run_with_staged_indices(move, context);
  const auto detour = TransposedRoute::find(move);
  const Plan plan(move, context);
  if (detour && plan.is_scalar()) return detour->run(context);
  if (context.explanation == nullptr) return plan.run();
  context.explain(plan.to_string());
  return true;
}

}  // namespace restride
