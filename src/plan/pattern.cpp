// Each output vector lists the source offsets of its bytes. The lowest one not yet served starts a
// load, which serves every byte within a window of it. BGR to RGB takes two loads for each vector.

#include "plan/pattern.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/arithmetic.hpp"

namespace restride {
namespace {

constexpr int64_t kServed = std::numeric_limits<int64_t>::max();

/// As few rows as waste little of their last vector: a single vector's tables stay in registers.
int64_t rows_in_group(int64_t row_bytes, int64_t vector) {
  int64_t rows = std::max<int64_t>(vector / row_bytes, 1);
  while (3 * rows * row_bytes < 2 * round_up(rows * row_bytes, vector)) ++rows;
  return rows;
}

/// The source offset of each byte of a group, in whole vectors.
Vector<int64_t> byte_offsets(const cpu::Pattern& pattern, int64_t width, int64_t row_stride,
                             int64_t vector) {
  const int64_t bytes = pattern.group_rows * std::ssize(pattern.offsets) * width;
  Vector<int64_t> offsets(round_up(bytes, vector), kServed);
  auto next = offsets.begin();
  for (int64_t row = 0; row < pattern.group_rows; ++row) {
    for (const int64_t offset : pattern.offsets) {
      std::iota(next, next + width, row * row_stride + offset);
      next += width;
    }
  }
  return offsets;
}

/// Fills in `pattern` and returns true if no vector takes more than `most_terms` loads.
bool try_shuffles(cpu::Pattern& pattern, Vector<int64_t> wanted, bool whole_vectors,
                  int64_t most_terms, InstructionSet set) {
  const int64_t vector = cpu::vector_bytes(set);
  const int64_t window = cpu::window_bytes(set);
  const int64_t steps = std::ssize(wanted) / vector;
  if (whole_vectors) {  // The upper window of a load begins where the lower one ends.
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      if (wanted[i] != kServed) wanted[i] -= i & (vector - window);
    }
  }
  // Round by round, so that every vector ends up with the same number of terms.
  Vector<int64_t> loads;
  Vector<Byte> tables;
  const int64_t any_load = wanted[0];
  for (bool unserved = true; unserved;) {
    if (std::ssize(loads) == most_terms * steps) return false;
    unserved = false;
    tables.resize(tables.size() + wanted.size(), cpu::kSkipByte);
    Byte* table = &*(tables.end() - std::ssize(wanted));
    for (auto step = wanted.begin(); step != wanted.end(); step += vector, table += vector) {
      const int64_t lowest = *std::min_element(step, step + vector);
      loads.push_back(lowest == kServed ? any_load : lowest);
      for (int64_t i = 0; i < vector; ++i) {
        if (step[i] == kServed) continue;
        if (step[i] - lowest < window) {
          table[i] = static_cast<Byte>(std::exchange(step[i], kServed) - lowest);
        } else {
          unserved = true;
        }
      }
    }
  }

  pattern.steps = steps;
  pattern.terms = std::ssize(loads) / steps;
  pattern.whole_vectors = whole_vectors;
  pattern.read_begin = std::ranges::min(loads);
  pattern.read_end = std::ranges::max(loads) + (whole_vectors ? vector : window);
  pattern.loads.resize(loads.size());
  pattern.tables.resize(tables.size());
  for (int64_t from = 0; from < std::ssize(loads); ++from) {
    const int64_t to = from % steps * pattern.terms + from / steps;
    pattern.loads[to] = loads[from];
    std::copy_n(&tables[from * vector], vector, &pattern.tables[to * vector]);
  }
  return true;
}

}  // namespace

void compile_shuffles(cpu::Pattern& pattern, int64_t width, int64_t row_stride,
                      InstructionSet set) {
  const int64_t vector = cpu::vector_bytes(set);
  pattern.group_rows = rows_in_group(std::ssize(pattern.offsets) * width, vector);
  const Vector<int64_t> wanted = byte_offsets(pattern, width, row_stride, vector);
  // A term costs about as much as copying two single elements.
  int64_t most_terms = std::min<int64_t>(vector / (2 * width), 8);
  if (try_shuffles(pattern, wanted, false, most_terms, set)) most_terms = pattern.terms - 1;
  if (vector > cpu::window_bytes(set)) try_shuffles(pattern, wanted, true, most_terms, set);
  if (pattern.steps == 0) pattern.group_rows = 1;
}

}  // namespace restride
