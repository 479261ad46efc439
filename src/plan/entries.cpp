#include "plan/entries.hpp"

#include <algorithm>
#include <cstdlib>

#include "plan/boxes.hpp"
#include "plan/bundle.hpp"
#include "plan/run_move.hpp"

namespace restride {

bool for_each_entry(const Move& move, const Context& context,
                    FunctionRef<void(Move&, const Context&, size_t, int64_t)> step) {
  const size_t axis = mirrored_axis(move);
  Ints extents;
  int64_t entries = 1;
  for (const Axis& each : move.axes) {
    extents.push_back(each.length_stride != 0 ? 1 : each.extent);
    if (each.length_stride != 0) entries *= each.extent;
  }
  // Few entries are taken one by one, each by all threads.
  const bool few = entries < 4 * int64_t{context.threads};
  return for_each_box(move, extents, few ? 0 : 2 * move.size() * move.width, context,
                      [&](Move& entry, Context inner, const Ints& /*start*/) {
                        int64_t length = 0;
                        const bool valid =
                            cpu::read_lengths(context.set, entry.length_type, entry.lengths, 0, 1,
                                              entry.axes[axis].extent, &length);
                        if (few) inner.threads = context.threads;
                        Move plain = without_values(entry);
                        step(plain, inner, axis, length);
                        return valid;
                      });
}

std::optional<bool> try_by_entries(const Move& move, const Context& context) {
  int64_t elements = 1;
  for (const Axis& axis : move.axes) {
    if (axis.length_stride == 0) {
      elements *= axis.extent;
    } else if (axis.dst_stride < 4 * kCacheLine || std::abs(axis.src_stride) < 4 * kCacheLine) {
      return std::nullopt;  // Entries share cache lines.
    }
  }
  if (elements < 8 * kKiB || move.width >= kCacheLine) return std::nullopt;
  if (context.explanation != nullptr) context.explain("entry by entry");
  return for_each_entry(move, context,
                        [&](Move& entry, Context inner, size_t axis, int64_t length) {
                          inner.stream = context.stream;
                          Move rest = entry;
                          rest.advance(rest.axes[axis], length);
                          rest.axes[axis].extent -= length;
                          entry.axes[axis].extent = length;
                          entry.reverse(axis);
                          run_move(entry, inner);
                          run_move(rest, inner);
                        });
}

std::optional<bool> try_without_tail(const Move& move, const Context& context) {
  const size_t along = mirrored_axis(move);
  const int64_t extent = move.axes[along].extent;
  const Axis* reader = std::ranges::find_if(move.axes, reads_values);
  if (extent < 16 || std::ranges::count_if(move.axes, reads_values) != 1) return std::nullopt;
  int64_t longest = 0;
  int64_t lengths[64];
  for (int64_t first = 0; first < reader->extent; first += std::ssize(lengths)) {
    const int64_t count = std::min(std::ssize(lengths), reader->extent - first);
    if (!cpu::read_lengths(context.set, move.length_type,
                           move.lengths + first * reader->length_stride, reader->length_stride,
                           count, extent / 4 * 3, lengths)) {
      return std::nullopt;
    }
    longest = std::max(longest, *std::max_element(lengths, lengths + count));
  }
  Move head = move;
  Move tail = without_values(move);
  head.axes[along].extent = longest;
  tail.advance(tail.axes[along], longest);
  tail.axes[along].extent -= longest;
  return run_move(head, context) && run_move(tail, context);
}

}  // namespace restride
