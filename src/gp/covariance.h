// The covariance matrix of a set of points, and its adjoint.
#ifndef GPUGP_GP_COVARIANCE_H
#define GPUGP_GP_COVARIANCE_H

#include <optional>
#include <vector>

#include "core/expression.h"
#include "cpu/point_variance.h"

namespace gpugp {

// Points as the covariance kernels take them: dense and upright.
Block as_points(const Expr& x);

// Symmetric if `x2` is null.
Expr covariance_matrix(const Covariance& covariance, const Expr& x, const Expr& x2);

// Runs on the host, whichever device is in use.
using cpu::point_variance;

// Reverse mode through a covariance matrix, whose weights come a panel at a time. The covariance
// must outlive it.
class CovarianceAdjoint {
 public:
  // Without `x2` the matrix is symmetric, and the panels are those of its lower half.
  CovarianceAdjoint(const Covariance& covariance, const Block& x, bool by_points = false,
                    const std::optional<Block>& x2 = std::nullopt);

  // A panel whose first cell is at `row` and `col`, which are multiples of the block size.
  void add(Index row, Index col, const CovarianceWeights& weights);

  // A weight for every cell of the matrix, symmetric or not.
  void add_whole(const Expr& bar);

  // As CovarianceSums says, with those of the loadings.
  std::vector<double> sums() const;

  // These need `by_points`. If the matrix is symmetric, the first is the whole derivative.
  Expr by_x() const { return by_inputs(totals_.by_x); }
  Expr by_x2() const { return by_inputs(totals_.by_x2); }

 private:
  Expr by_inputs(const Block& by_entries) const;

  const Covariance& covariance_;
  Block x_, x2_;
  bool symmetric_;
  CovarianceTotals totals_;
};

// The derivatives of the covariance of x, each times `vector`: a column for each of the
// CovarianceSums but those of the loadings. It takes one pass over the cells, and stores none.
Block covariance_tangents(const Covariance& covariance, const Block& x, const Expr& vector);

// How many columns of a tall matrix of weights to hold at a time.
Index panel_width(const Backend& backend, Index rows, Index cols);

}  // namespace gpugp

#endif
