// The covariance matrix of a set of points, and its adjoint.
#ifndef GPUGP_GP_COVARIANCE_H
#define GPUGP_GP_COVARIANCE_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

// Points as the covariance kernels take them: dense and upright.
Block as_points(const Expr& x);

// Symmetric if `x2` is null.
Expr covariance_matrix(const Covariance& covariance, const Expr& x, const Expr& x2);

// The CovarianceSums for the weights `bar`. If `symmetric`, x2 is x.
std::vector<double> covariance_adjoint(const CovarianceBlock& block, const Expr& bar,
                                       bool symmetric);

// How many columns of a tall matrix of weights to hold at a time.
Index panel_width(const Backend& backend, Index rows, Index cols);

}  // namespace gpugp

#endif
