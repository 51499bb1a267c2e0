#ifndef GPUGP_LINALG_LU_H
#define GPUGP_LINALG_LU_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

// The factors of a square matrix whose rows have been reordered by partial pivoting.
class Lu {
 public:
  explicit Lu(const Expr& a);

  const std::vector<double>& pivots() const { return pivots_; }
  int order_sign() const;

  // These need every pivot to be non-zero.
  Expr solve(const Expr& b) const;
  double reciprocal_condition() const;  // estimated, in the 1-norm

 private:
  std::vector<double> solve_vector(const std::vector<double>& b, bool transposed) const;

  Block factors_, order_;
  std::vector<double> rows_, pivots_;
  double norm_ = 0;
};

}  // namespace gpugp

#endif
