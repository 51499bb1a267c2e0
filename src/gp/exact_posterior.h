// Prediction from a factored likelihood. With A = k(new, x) inverse(L)' and Z = inverse(L) D, every
// mean and variance follows on the host from the few sums found here.
#ifndef GPUGP_GP_EXACT_POSTERIOR_H
#define GPUGP_GP_EXACT_POSTERIOR_H

#include "gp/exact.h"

namespace gpugp {

// inverse(K) times the columns, or if they are null, times D.
Expr solve(const Likelihood& model, const Expr& columns);

// The columns k(new, x) weights, and with `variance` the row sums of A^2, which alone need the
// factor. The derivatives of all of them by each of the first `inputs` inputs follow. The
// covariance may be one additive part of the model's.
std::vector<double> predict(const Likelihood& model, const Covariance& covariance,
                            const Expr& points, bool variance, Index inputs);

// The model's points whose posterior correlations with each new point are strongest. The process's
// covariance between the two is the kriging weight times the point's noise, and the product of the
// two `roots` adds to that. Variances are given as their reciprocals, and a 0 leaves a point out.
struct Correlated {
  struct Side {
    Expr precisions, roots;
  };
  Side new_points, own_points;
  Expr noises;
  Index count;
};

// A column of points for each rank, counted from 0, and then one of the process's covariances.
std::vector<double> most_correlated(const Likelihood& model, const Expr& points,
                                    const Correlated& wanted);

// k(new, new) + jitter I - A A', as a lower half. With no model, A is zero.
Block joint_covariance(const Likelihood* model, const Covariance& covariance, const Expr& points,
                       double jitter);

// L normals, where L is the factor of `joint` and replaces it. Throws NotPositiveDefinite.
Expr correlate(const Block& joint, const Expr& normals);

// The diagonal of inverse(K). This inverts the model.
std::vector<double> precision_diagonal(Likelihood& model);

}  // namespace gpugp

#endif
