// Prediction from a factored likelihood. With A = k(new, x) inverse(L)' and Z = inverse(L) D, every
// mean and variance follows on the host from the few sums found here.
#ifndef GPUGP_GP_POSTERIOR_H
#define GPUGP_GP_POSTERIOR_H

#include "gp/likelihood.h"

namespace gpugp {

// inverse(K) D.
Expr solve_data(const Likelihood& model);

// k(new, x) weights, or its derivative by one input of the new points.
Expr smooth(const Covariance& covariance, const Expr& points, const Block& x, const Expr& weights,
            std::optional<Index> by_input);

// A, for a covariance that may be one additive part of the model's.
Block whiten_cross_covariance(const Likelihood& model, const Covariance& covariance,
                              const Expr& points);

// The row sums of A^2, and then their derivatives by each of the first `inputs` inputs, as columns.
std::vector<double> explained_variance(const Likelihood& model, const Covariance& covariance,
                                       const Expr& points, Index inputs);

// k(new, new) - A A'.
Expr conditional_covariance(const Likelihood& model, const Expr& points);

// The diagonal of inverse(K).
std::vector<double> precision_diagonal(const Likelihood& model);

}  // namespace gpugp

#endif
