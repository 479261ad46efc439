#include "plan/execute.hpp"

#include <fmt/core.h>

#include "plan/check.hpp"
#include "plan/in_place.hpp"
#include "plan/run_move.hpp"

namespace restride {

void execute(Work& work, Destination destination, std::string* explanation) {
  Context context;
  context.explanation = explanation;
  int64_t bytes = 0;
  for (const Move& move : work.moves) bytes += move.size() * move.width;
  context.prefetch = bytes >= kMiB;

  for (const Check& check : work.checks) {
    const bool deferred = check.repeated_by_moves && destination == Destination::kNew && bytes > 0;
    if (explanation != nullptr) {
      context.explain(
          fmt::format("check: {}, {}", check.name, deferred ? "while moving" : "first"));
    } else if (!deferred) {
      run_check(check, context);
    }
  }
  if (destination == Destination::kInPlace) {
    if (explanation != nullptr) context.explain("in place");
    return run_in_place(std::move(work.moves[0]), context);
  }

  Context moving = context;
  moving.stream = bytes >= streaming_threshold();
  bool valid = true;
  for (Move& move : work.moves) valid &= run_move(move, moving);
  if (valid) return;
  for (const Check& check : work.checks) run_check(check, context);
}

}  // namespace restride
