// The moves of one call often share cache lines: an image and its border, or narrow columns side by
// side. Run one after another, each would pass over all that memory. So neighbours are joined where
// they can be, and the rest advance in step: each task takes the same small fraction of every move.

#include "plan/together.hpp"

#include <array>
#include <cstring>
#include <deque>

#include "core/format.hpp"
#include "core/parallel.hpp"
#include "plan/join.hpp"
#include "plan/normalise.hpp"
#include "plan/parts.hpp"
#include "plan/plan.hpp"
#include "plan/run_move.hpp"
#include "plan/weave.hpp"

namespace restride {
namespace {

/// What a task moves: with what it reads, this stays in a core's own cache.
constexpr int64_t kTaskBytes = 64 * kKiB;

constexpr int64_t kWidestConstant = 2 * kCacheLine;

bool is_one_run(Move& move) {
  normalise(move);
  return move.axes.empty();
}

class Batch {
 public:
  explicit Batch(const Context& context) : context_(context) {}

  void add(Move& move) {
    if (bytes_of(move) == 0) return;
    if (!move.is_affine()) {  // It may take a route of several steps.
      valid_ &= run_move(move, context_);
      return;
    }
    normalise(move);
    widen_constant(move);
    if (!moves_.empty() && join_alike(moves_.back(), move)) return;
    if (moves_.size() == kMostInStep) run();
    moves_.reserve(8);
    moves_.push_back(std::move(move));
  }

  bool run() {
    for (Move& move : moves_) normalise(move);
    if (bytes_of(moves_) >= 8 * kKiB) {
      join_short_rows(moves_);
      for (std::span<Move> rest = moves_; rest.size() > 1;)
        rest = rest.subspan(std::max<size_t>(try_weaving(rest, context_), 1));
    }
    run_in_step(moves_);
    moves_.clear();
    return valid_;
  }

 private:
  /// A few copies of one element in each row, such as padding, become one wide element.
  void widen_constant(Move& move) {
    const Run run = innermost_run(move);
    if (run.bytes == move.width || run.bytes > kWidestConstant || bytes_of(move) < 16 * run.bytes ||
        std::ranges::any_of(move.axes, [](const Axis& axis) { return axis.src_stride != 0; }) ||
        !move.destinations.empty() || constant_count_ == constants_.size()) {
      return;
    }
    Byte* const wide = constants_[constant_count_++].data();
    for (int64_t at = 0; context_.explanation == nullptr && at < run.bytes; at += move.width)
      std::memcpy(wide + at, move.src, move.width);
    move.src = wide;
    move.width = run.bytes;
    move.axes.resize(run.outer_axes);
  }

  void run_in_step(std::span<Move> moves) const {
    const int64_t tasks = ceil_div(bytes_of(moves), kTaskBytes);
    if (moves.size() <= 1 || tasks == 1) {
      for (Move& move : moves) run_move(move, context_);
      return;
    }

    std::deque<Context, ItemAllocator<Context>> contexts;
    std::deque<Plan, ItemAllocator<Plan>> plans;
    int64_t cost = 0;
    for (Move& move : moves) {
      Context& own = contexts.emplace_back(context_);
      own.threads = 1;
      if (innermost_run(move).bytes < kKiB)
        own.tile_bytes = std::clamp(bytes_of(move) / tasks / 2, kKiB, kTileBytes);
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
      // The moves are affine, so no share can meet a bad value.
      for (const Plan& plan : plans) plan.run_share(task, tasks);
    });
  }

  const Context& context_;
  Vector<Move> moves_;
  std::array<std::array<Byte, kWidestConstant>, 8> constants_;
  size_t constant_count_ = 0;
  bool valid_ = true;
};

}  // namespace

bool run_together(std::span<Move> moves, const Context& context) {
  if (moves.size() == 1 && moves[0].pieces.empty()) return run_move(moves[0], context);
  const int64_t bytes = bytes_of(moves);
  const bool is_few = moves.size() <= 4 && context.threads_for(bytes) == 1 && bytes < kMiB;
  Batch batch(context);
  bool valid = true;
  const auto add = [&](Move& move) {
    // All of it may stay in the nearest cache anyway, or be a few runs for one thread.
    if (bytes > 16 * kKiB && !(is_few && is_one_run(move))) return batch.add(move);
    valid &= run_move(move, context);
  };
  for (Move& move : moves) move.pieces.empty() ? add(move) : for_each_part(move, add);
  return batch.run() && valid;
}

}  // namespace restride
