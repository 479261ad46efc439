#pragma once

#include <cstddef>
#include <memory>

#include "plan/context.hpp"
#include "restride/plan/move.hpp"

namespace restride {

/// Some moves of narrow elements cannot use vectors as they lie, and can once transposed:
///
/// - lengths that differ from column to column: each column becomes a row to mirror;
/// - the same indices in every row of bytes: each column becomes one wide element to gather.
///
/// So a band is transposed into scratch, moved there, and transposed back. The three steps are
/// ordinary moves, and together still faster than copying element by element.
class TransposedRoute : public Item {
 public:
  /// Null where the normalised `move` has no such route.
  static std::unique_ptr<TransposedRoute> find(const Move& move);

  bool run(const Context& context) const;

 private:
  bool fit_band();
  bool run_band(const Move& band, const Context& context, bool stream) const;
  bool is_mirror() const { return move_.mirrors(); }

  Move move_;
  size_t along_ = 0;   ///< The axis that is mirrored, or that the indices run along.
  size_t across_ = 0;  ///< The axis that is cut into bands.
  int64_t band_ = 0;
  int64_t along_stride_ = 0;  ///< In scratch.
  int64_t across_stride_ = 0;
};

}  // namespace restride
