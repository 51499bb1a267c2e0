#ifndef GPUGP_GP_ADJOINTS_H
#define GPUGP_GP_ADJOINTS_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

// Reverse mode through the Cholesky factor, for a matrix taken as a function of its lower half.
Expr cholesky_adjoint(const Expr& factor, const Expr& factor_bar);

// The CovarianceSums for the weights `bar`. If `symmetric`, x2 is x.
std::vector<double> covariance_adjoint(const CovarianceBlock& block, const Expr& bar,
                                       bool symmetric);

// How many columns of a tall matrix of weights to hold at a time.
Index panel_width(const Backend& backend, Index rows, Index cols);

}  // namespace gpugp

#endif
