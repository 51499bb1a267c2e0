#ifndef GPUGP_CORE_SPECTRAL_STEPS_H
#define GPUGP_CORE_SPECTRAL_STEPS_H

#include "core/block.h"

namespace gpugp {

// What the eigenvalue solver in src/linalg/ needs of a device, beyond products and expressions.
class SpectralSteps {
 public:
  SpectralSteps() = default;
  SpectralSteps(const SpectralSteps&) = delete;
  SpectralSteps& operator=(const SpectralSteps&) = delete;
  virtual ~SpectralSteps() = default;

  // Finds the reflections U that make the first block of columns of a symmetric matrix
  // tridiagonal, and the W for which they turn the rest into A - U W' - W U'. `a` is its lower
  // half, and is only read. `panel` is zero and three blocks wide, and receives [U W U]. The two
  // columns of `bands` receive the diagonal and the cells under it.
  virtual void reduce_panel(const Block& a, const Block& panel, const Block& bands) = 0;

  // The roots of 1 + sum(weights / (poles - x)), for rising poles and positive weights whose sum is
  // below `reach`. Each is a row: the nearest pole, and what to add to that.
  virtual Block secular_roots(const Block& poles, const Block& weights, double reach) = 0;

  // For each column (p, q, c, s) of `rotations` in turn, columns p and q of x become c p - s q and
  // s p + c q.
  virtual void rotate_columns(const Block& x, const Block& rotations) = 0;
};

}  // namespace gpugp

#endif
