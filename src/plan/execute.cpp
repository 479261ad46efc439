#include "plan/execute.hpp"

#include "core/format.hpp"
#include "core/overlap.hpp"
#include "plan/by_rows.hpp"
#include "plan/check.hpp"
#include "plan/device/execute.hpp"
#include "plan/in_place.hpp"
#include "plan/parts.hpp"
#include "plan/together.hpp"

namespace restride {
namespace {

Context context_for(int64_t bytes, std::string* explanation) {
  Context context;
  context.explanation = explanation;
  context.prefetch = bytes >= kMiB;
  return context;
}

void check_first(const Work& work, bool may_defer, const Context& context) {
  for (const Check& check : work.checks) {
    const bool deferred = may_defer && check.repeated_by_moves;
    // Nothing can be planned for indices into an empty axis, so that error is not put off.
    const bool must_fail = check.kind == Check::Kind::kIndices && check.extent == 0;
    if (context.explanation != nullptr) {
      if (must_fail) run_check(check, {});
      context.explain(formatted("check: {}, {}", check.name, deferred ? "while moving" : "first"));
    } else if (!deferred) {
      run_check(check, context);
    }
  }
}

void check_and_move(Work& work, bool may_defer, std::string* explanation) {
  if (work.device != kHost) return execute_on_device(work, explanation);
  const int64_t bytes = bytes_of(work.moves);
  const Context context = context_for(bytes, explanation);
  check_first(work, may_defer && bytes > 0, context);
  Context moving = context;
  moving.stream = bytes >= streaming_threshold();
  if (!run_together(work.moves, moving)) check_first(work, false, context);
}

/// Whether a move takes its indices or lengths from `input`.
bool is_steered_by(const Work& work, const Tensor& input) {
  return std::ranges::any_of(work.moves, [&](const Move& move) {
    return (move.looks_up() && lies_within(move.indices, input)) ||
           (move.mirrors() && lies_within(move.lengths, input));
  });
}

/// A program's earlier steps may have been the only ones to read an input.
bool is_read(const Work& work, const Tensor& input) {
  return is_steered_by(work, input) || std::ranges::any_of(work.moves, [&](const Move& move) {
           return lies_within(move.src, input);
         });
}

bool try_in_place(Work& work, std::string* explanation) {
  const bool one_by_one = std::ranges::all_of(work.moves, can_run_in_place);
  if (!one_by_one && !can_run_by_rows(work.moves)) return false;
  const Context context = context_for(bytes_of(work.moves), explanation);
  check_first(work, false, context);
  if (explanation != nullptr) context.explain("in place");
  if (one_by_one) {
    for (Move& move : work.moves) run_in_place(std::move(move), context);
  } else {
    run_by_rows(work.moves, context);
  }
  return true;
}

}  // namespace

void execute(Work& work, std::string* explanation) { check_and_move(work, true, explanation); }

void execute_into(std::span<const Tensor> out, std::span<const Tensor* const> inputs,
                  FunctionRef<Work(std::span<const Tensor>)> describe, std::string* explanation) {
  Work work = describe(out);
  bool overwrites = false;
  bool overwrites_values = false;
  for (const Tensor* input : inputs) {
    if (std::ranges::none_of(out, [&](const Tensor& each) { return overlap(*input, each); }))
      continue;
    if (!is_read(work, *input)) continue;
    overwrites = true;
    overwrites_values |= is_steered_by(work, *input);
  }
  if (!work.needs_contiguous_outputs) {
    if (!overwrites) return check_and_move(work, false, explanation);
    if (!overwrites_values && work.device == kHost && try_in_place(work, explanation)) return;
  }
  if (explanation != nullptr) {
    *explanation += formatted("  through a temporary: out {}\n",
                              overwrites ? "overlaps an input" : "is not contiguous");
  }
  Work copies;
  copies.device = work.device;
  for (const Tensor& each : out) copies.temporaries.emplace_back(each.type(), work.device);
  work = describe(copies.temporaries);
  execute(work, explanation);
  for (size_t i = 0; i < out.size(); ++i) copies.add_copy(out[i], copies.temporaries[i]);
  execute(copies, explanation);
}

}  // namespace restride
