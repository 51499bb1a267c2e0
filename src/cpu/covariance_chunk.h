#ifndef GPUGP_CPU_COVARIANCE_CHUNK_H
#define GPUGP_CPU_COVARIANCE_CHUNK_H

#include <Eigen/Core>
#include <vector>

#include "core/covariance.h"
#include "cpu/cpu_backend.h"

namespace gpugp::cpu {

// The covariances between a run of points and one other point, with their derivatives.
class CovarianceChunk {
 public:
  static constexpr Index kMostRows = 256;

  CovarianceChunk(const Covariance& covariance, Cells x, Cells x2);

  // Between the given rows of x and row `other` of x2.
  const double* evaluate(Range rows, Index other);

  // These follow evaluate(). The first adds to `sums`, which is laid out as CovarianceSums says.
  void add_adjoint(const double* weights, double* sums);
  void derive_by_input(Index input, double* result);

 private:
  auto run(Eigen::ArrayXXd& table, Index col) const { return table.col(col).head(rows_.size()); }
  void propagate(const double* weights);

  const Covariance& covariance_;
  Cells x_, x2_;
  Range rows_{0, 0};
  Index other_ = 0;
  // A column for each leaf, and in the first two for each step too.
  Eigen::ArrayXXd values_, bars_, profiles_, by_s_, by_shape_;
};

}  // namespace gpugp::cpu

#endif
