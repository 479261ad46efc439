#include "plan/bundle.hpp"

#include <algorithm>
#include <numeric>

namespace restride {
namespace {

using Role = Axis::Role;

/// Makes `count` copies of the first `size` entries, and adds `terms[i]` to the `i`th.
void replicate(int64_t* table, int64_t size, const int64_t* terms, int64_t count) {
  if (size < 8) {
    for (int64_t j = 0; j < size; ++j) {
      const int64_t entry = table[j];
      for (int64_t i = 0; i < count; ++i) table[i * size + j] = entry + terms[i];
    }
    return;
  }
  for (int64_t i = count; i-- > 0;) {
    const int64_t term = terms[i];
    for (int64_t j = 0; j < size; ++j) table[i * size + j] = table[j] + term;
  }
}

/// Each entry is the sum of one term from each axis, which `list_terms(axis, first, count, terms)`
/// gives. With a `row_step`, leaves gaps where the source has them.
template <class ListTerms>
void sum_terms(const Bundle& bundle, const Stretch& stretch, int64_t row_step, int64_t* table,
               const ListTerms& list_terms) {
  // Only an axis outside two or more positions needs these, and the whole fits a table.
  int64_t terms[cpu::kLongestTable / 2];
  int64_t size = 1;
  table[0] = 0;
  for (const Axis& axis : bundle.axes) {
    const bool is_cut = &axis == &bundle.axes.back();
    const int64_t count = is_cut ? stretch.count : axis.extent;
    while (row_step > 0 && size * row_step < axis.src_stride) table[size++] = cpu::kNoRow;
    list_terms(axis, is_cut ? stretch.first : 0, count, size == 1 ? table : terms);
    if (size > 1) replicate(table, size, terms, count);
    size *= count;
  }
}

void list_multiples(int64_t stride, int64_t count, int64_t* terms) {
  for (int64_t i = 0, term = 0; i < count; ++i, term += stride) terms[i] = term;
}

/// Turns the offsets of positions into those of their images.
[[gnu::noinline]] bool mirror_columns(const Move& move, const Bundle& cols, const Stretch& stretch,
                                      const Axis& mirrored, InstructionSet set, int64_t* offsets) {
  int64_t lengths[cpu::kLongestTable];
  int64_t positions[cpu::kLongestTable];
  const bool valid = list_lengths(move, cols, stretch, mirrored.extent, set, lengths);
  sum_terms(cols, stretch, 0, positions,
            [](const Axis& axis, int64_t first, int64_t count, int64_t* terms) {
              if (axis.role == Role::kMirrored) return std::iota(terms, terms + count, first);
              std::fill_n(terms, count, 0);
            });
  for (int64_t i = cols.positions(stretch.count); i-- > 0;) {
    offsets[i] += cpu::steps_to_image(positions[i] + stretch.mirrored_position, lengths[i]) *
                  mirrored.src_stride;
  }
  return valid;
}

}  // namespace

void list_rows(const Move& move, const Bundle& rows, int64_t step, const Stretch& stretch,
               int64_t* offsets) {
  sum_terms(rows, stretch, step, offsets,
            [&](const Axis& axis, int64_t first, int64_t count, int64_t* terms) {
              if (axis.role != Role::kDestinations)
                return list_multiples(axis.dst_stride, count, terms);
              std::copy_n(&move.destinations[first], count, terms);
            });
}

bool list_lengths(const Move& move, const Bundle& cols, const Stretch& stretch, int64_t most,
                  InstructionSet set, int64_t* lengths) {
  const Axis* reader =
      std::ranges::max_element(cols.axes, {}, [](const Axis& a) { return a.length_stride != 0; });
  bool valid = true;
  sum_terms(cols, stretch, 0, lengths,
            [&](const Axis& axis, int64_t /*first*/, int64_t count, int64_t* terms) {
              if (&axis != reader) return static_cast<void>(std::fill_n(terms, count, 0));
              valid = cpu::read_lengths(set, move.length_type, stretch.values, axis.length_stride,
                                        count, most, terms);
            });
  return valid;
}

bool list_columns(const Move& move, const Bundle& cols, const Stretch& stretch, const cpu::Job& job,
                  InstructionSet set, int64_t* offsets) {
  bool valid = true;
  sum_terms(cols, stretch, 0, offsets,
            [&](const Axis& axis, int64_t first, int64_t count, int64_t* terms) {
              if (axis.role == Role::kSources) {
                std::copy_n(&move.sources[first], count, terms);
              } else if (axis.index_stride == 0 || stretch.values == nullptr) {
                list_multiples(axis.src_stride, count, terms);
              } else {
                valid =
                    cpu::resolve_indices(set, job, stretch.values, axis.index_stride, count, terms);
                for (int64_t i = 1; axis.src_stride != 0 && i < count; ++i)
                  terms[i] += i * axis.src_stride;
              }
            });
  if (!move.mirrors() || stretch.values == nullptr) return valid;
  return mirror_columns(move, cols, stretch, job.mirrored, set, offsets);
}

}  // namespace restride
