#pragma once

#include <span>

#include "core/function_ref.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// The bytes that the moves write.
inline int64_t bytes_of(const Move& move) { return move.size() * move.width; }
inline int64_t bytes_of(std::span<const Move> moves) {
  int64_t bytes = 0;
  for (const Move& move : moves) bytes += bytes_of(move);
  return bytes;
}

/// Gives `visit` a move without pieces for each combination of one piece on each axis. The
/// combinations are made one at a time, since six padded axes have 729.
void for_each_part(const Move& move, FunctionRef<void(Move&)> visit);

/// The same for each destination of a move that has several.
void for_each_destination(const Move& move, FunctionRef<void(Move&)> visit);

/// How many parts a move's pieces make, or `most + 1` if it is more than `most`.
int64_t count_parts(const Move& move, int64_t most);

}  // namespace restride
