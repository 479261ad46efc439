// Running a plan: the loops around its kernel.

#include <algorithm>
#include <atomic>

#include "core/parallel.hpp"
#include "plan/plan.hpp"
#include "plan/stream_buffer.hpp"

namespace restride {
namespace {

/// Takes the last digit, in base `radix`, off `number`.
int64_t take_digit(int64_t& number, int64_t radix) {
  if (number == 0) return 0;
  const int64_t digit = number % radix;
  number /= radix;
  return digit;
}

/// Counts on by `step`; true where `position` has come round to 0.
bool wraps(int64_t& position, int64_t step, int64_t extent) {
  position += step;
  if (position < extent) return false;
  position = 0;
  return true;
}

}  // namespace

/// One thread's way through consecutive tiles.
class Plan::Walker {
 public:
  Walker(const Plan& plan, int64_t first)
      : plan_(plan),
        move_(plan.move_),
        position_(move_.axes.size(), 0),
        buffer_(plan.context_.set) {
    byte_ = take_digit(first, ceil_div(plan.job_.width, plan.tile_width_)) * plan.tile_width_;
    col_ = take_digit(first, ceil_div(plan.col_axis_.extent, plan.tile_cols_)) * plan.tile_cols_;
    row_ = take_digit(first, ceil_div(plan.row_axis_.extent, plan.tile_rows_)) * plan.tile_rows_;
    for (size_t axis = position_.size(); axis-- > 0;)
      position_[axis] = take_digit(first, move_.axes[axis].extent);
  }

  bool run(int64_t tiles) {
    const auto& outer = move_.axes;
    // Blocks of one tile may be tiny, so the innermost loop around them is kept lean.
    const bool whole_blocks = !outer.empty() && plan_.tiles_ == move_.size() && !plan_.buffered_ &&
                              !is_steered(outer.back()) && outer.back().role == Axis::Role::kAffine;
    for (; tiles > 0; --tiles, go_on()) {
      cpu::Tile tile = place_tile();
      if (plan_.buffered_) {
        Byte* const target = cpu::dst_row(plan_.job_, tile, 0);
        tile.dst += distance(target, buffer_.place_for(target));
      }
      valid_ &= plan_.kernel_.run(plan_.job_, tile);
      if (plan_.buffered_) buffer_.written(tile.rows * tile.cols * tile.width);
      if (!whole_blocks) continue;
      const Axis next = outer.back();
      const int64_t more = std::min(tiles, next.extent - position_.back()) - 1;
      for (int64_t i = 0; i < more; ++i) {
        tile.dst += next.dst_stride;
        tile.src += next.src_stride;
        valid_ &= plan_.kernel_.run(plan_.job_, tile);
      }
      tiles -= more;
      position_.back() += more;
    }
    if (plan_.context_.stream) {
      buffer_.finish();
      cpu::finish_streaming();
    }
    return valid_;
  }

 private:
  void go_on() {
    bool carry = wraps(byte_, plan_.tile_width_, plan_.job_.width) &&
                 wraps(col_, plan_.tile_cols_, plan_.col_axis_.extent) &&
                 wraps(row_, plan_.tile_rows_, plan_.row_axis_.extent);
    for (size_t axis = position_.size(); carry && axis-- > 0;)
      carry = wraps(position_[axis], 1, move_.axes[axis].extent);
  }

  cpu::Tile place_tile() {
    cpu::Tile tile{.dst = move_.dst + byte_,
                   .src = move_.src + byte_,
                   .values = move_.mirrors() ? move_.lengths : move_.indices,
                   .row = row_,
                   .rows = std::min(plan_.tile_rows_, plan_.row_axis_.extent - row_),
                   .col = col_,
                   .cols = std::min(plan_.tile_cols_, plan_.col_axis_.extent - col_),
                   .width = std::min(plan_.tile_width_, plan_.job_.width - byte_),
                   .src_begin = plan_.src_begin_,
                   .src_end = plan_.src_end_};
    const auto advance = [&](const Axis& axis, int64_t steps) {
      tile.dst += steps * axis.dst_stride;
      tile.src += steps * axis.src_stride;
      // A move has indices or lengths here, never both.
      tile.values += steps * (axis.index_stride + axis.length_stride);
    };
    advance(plan_.row_axis_, row_);
    advance(plan_.col_axis_, col_);
    int64_t mirrored_position = 0;
    for (size_t i = 0; i < position_.size(); ++i) {
      const Axis& axis = move_.axes[i];
      advance(axis, position_[i]);
      if (axis.role == Axis::Role::kAffine) continue;
      if (axis.role == Axis::Role::kMirrored) mirrored_position = position_[i];
      if (axis.role == Axis::Role::kDestinations) tile.dst += move_.destinations[position_[i]];
      if (axis.role == Axis::Role::kSources) {
        for (const Byte** address : {&tile.src, &tile.src_begin, &tile.src_end})
          *address += move_.sources[position_[i]];
      }
    }
    if (plan_.steering_ == Steering::kOuterLoops) tile.src += steer(tile.values, mirrored_position);
    if (!plan_.rows_.axes.empty()) {
      give_rows(tile);
    } else if (plan_.row_axis_.role == Axis::Role::kDestinations) {
      tile.row_offsets = &move_.destinations[row_];
    }
    tile.rows = plan_.rows_.positions(tile.rows);
    if (!plan_.cols_.axes.empty()) give_columns(tile, mirrored_position);
    return tile;
  }

  /// What one index or length adds to the source's address.
  int64_t steer(const Byte* value, int64_t position) {
    const cpu::Job& job = plan_.job_;
    const InstructionSet set = plan_.context_.set;
    int64_t number = 0;
    if (move_.looks_up()) {
      valid_ &= cpu::resolve_indices(set, job, value, 0, 1, &number);
      return number;
    }
    valid_ &= cpu::read_lengths(set, job.value_type, value, 0, 1, job.mirrored.extent, &number);
    return cpu::steps_to_image(position, number) * job.mirrored.src_stride;
  }

  /// A table that holds more of the same serves as it is.
  static bool needs_listing(Stretch& listed, const Stretch& wanted) {
    if (listed.count >= wanted.count && listed.first == wanted.first &&
        listed.values == wanted.values && listed.mirrored_position == wanted.mirrored_position) {
      return false;
    }
    listed = wanted;
    return true;
  }

  void give_rows(cpu::Tile& tile) {
    const bool same_everywhere = plan_.row_axis_.role == Axis::Role::kAffine;
    if (needs_listing(listed_rows_, {same_everywhere ? 0 : row_, tile.rows}))
      list_rows(move_, plan_.rows_, plan_.job_.rows.src_stride, listed_rows_, row_offsets_);
    tile.row_offsets = row_offsets_;
  }

  void give_columns(cpu::Tile& tile, int64_t mirrored_position) {
    const bool steered = plan_.steering_ == Steering::kColumnTable;
    const bool same_everywhere = plan_.col_axis_.role == Axis::Role::kAffine;
    const Stretch wanted{same_everywhere ? 0 : col_, tile.cols, steered ? tile.values : nullptr,
                         steered ? mirrored_position : 0};
    if (needs_listing(listed_cols_, wanted)) {
      valid_ &=
          list_columns(move_, plan_.cols_, wanted, plan_.job_, plan_.context_.set, col_offsets_);
    }
    tile.col_offsets = col_offsets_;
    tile.cols = plan_.cols_.positions(tile.cols);
  }

  const Plan& plan_;
  const Move& move_;
  int64_t byte_;
  int64_t col_;
  int64_t row_;
  Ints position_;
  bool valid_ = true;
  Stretch listed_rows_;
  Stretch listed_cols_;
  StreamBuffer buffer_;
  int64_t row_offsets_[cpu::kLongestTable];
  int64_t col_offsets_[cpu::kLongestTable];
};

// Not inlined, or a thread would have room for two walkers on its stack.
[[gnu::noinline]] bool Plan::run_share(int64_t share, int64_t shares) const {
  const int64_t first = share == 0 ? 0 : tiles_ * share / shares;
  const int64_t end = share + 1 == shares ? tiles_ : tiles_ * (share + 1) / shares;
  return (first == end || Walker(*this, first).run(end - first)) && values_valid_;
}

bool Plan::run() const {
  if (context_.explanation != nullptr) {
    context_.explain(to_string());
    return true;
  }
  if (threads_ == 1) return run_share(0, 1);
  // Enough tasks to even out the threads, and few enough that each is a long sequential run.
  const int64_t tasks = std::min<int64_t>(tiles_, int64_t{16} * threads_);
  std::atomic<bool> valid = true;
  parallel_for(tasks, threads_, [&](int64_t task) {
    if (!run_share(task, tasks)) valid = false;
  });
  return valid;
}

}  // namespace restride
