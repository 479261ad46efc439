// The moves of one call often share cache lines: an image and its border, or narrow columns side by
// side. Run one after another, each would pass over all that memory. So they advance in step: each
// task takes the same small fraction of every move.

#include "plan/together.hpp"

#include <deque>

#include "core/format.hpp"
#include "core/parallel.hpp"
#include "plan/normalise.hpp"
#include "plan/parts.hpp"
#include "plan/plan.hpp"
#include "plan/run_move.hpp"
#include "plan/stacked.hpp"

namespace restride {
namespace {

/// The most moves that are planned at one time.
constexpr size_t kBatch = kMostStacked;

/// What a task moves: with what it reads, this stays in a core's own cache.
constexpr int64_t kTaskBytes = 64 * kKiB;

class Batch {
 public:
  explicit Batch(const Context& context) : context_(context) {}

  void add(Move& move) {
    if (bytes_of(move) == 0) return;
    if (!move.is_affine()) {  // It may take a route of several steps.
      valid_ &= run_move(move, context_);
      return;
    }
    normalise(moves_.emplace_back(std::move(move)));
    if (moves_.size() == kBatch) run();
  }

  bool run() {
    Vector<Move> rest;
    for (std::span<Move> left = moves_; !left.empty();) {
      const size_t stacked = count_stackable(left);
      if (stacked > 1) {
        run_stacked(left.first(stacked), context_);
      } else if (rest.empty() || !join_as_destination(rest.back(), left[0])) {
        rest.push_back(std::move(left[0]));
      }
      left = left.subspan(stacked);
    }
    moves_.clear();
    run_in_step(rest);
    return valid_;
  }

 private:
  void run_in_step(std::span<Move> moves) const {
    if (moves.size() == 1) run_move(moves[0], context_);
    if (moves.size() <= 1) return;
    const int64_t tasks = ceil_div(bytes_of(moves), kTaskBytes);

    std::deque<Context, ItemAllocator<Context>> contexts;
    std::deque<Plan, ItemAllocator<Plan>> plans;
    int64_t cost = 0;
    for (Move& move : moves) {
      Context& own = contexts.emplace_back(context_);
      own.threads = 1;
      if (is_narrow(move))
        own.tile_bytes = std::clamp(bytes_of(move) / tasks / 2, kKiB, kTileBytes);
      normalise(move);
      if (own.explanation != nullptr) own.explain("move: " + to_string(move));
      cost += plans.emplace_back(move, own).cost();
      if (own.explanation != nullptr) own.explain(plans.back().to_string());
    }
    const int threads = context_.threads_for(cost);
    if (context_.explanation != nullptr) {
      return context_.explain(formatted("these {} moves in step, {} thread{}", moves.size(),
                                        threads, threads == 1 ? "" : "s"));
    }
    parallel_for(tasks, threads, [&](int64_t task) {
      for (const Plan& plan : plans) plan.run_share(task, tasks);
    });
  }

  /// Whether the move shares most of its cache lines with others, as far as it can tell.
  static bool is_narrow(const Move& move) {
    int64_t run = move.width;
    for (size_t i = move.axes.size(); i-- > 0 && move.axes[i].dst_stride == run;) {
      run *= move.axes[i].extent;
    }
    return run < kKiB;
  }

  const Context& context_;
  Vector<Move> moves_;
  bool valid_ = true;
};

}  // namespace

bool run_together(std::span<Move> moves, const Context& context) {
  if (moves.size() == 1 && moves[0].pieces.empty()) return run_move(moves[0], context);
  const int64_t bytes = bytes_of(moves);
  Batch batch(context);
  bool valid = true;
  const auto add = [&](Move& move) {
    if (bytes > 16 * kKiB) return batch.add(move);
    valid &= run_move(move, context);  // All of it stays in the nearest cache anyway.
  };
  for (Move& move : moves) move.pieces.empty() ? add(move) : for_each_part(move, add);
  return batch.run() && valid;
}

}  // namespace restride
