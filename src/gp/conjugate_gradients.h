// Preconditioned conjugate gradients for several columns at once, and the log determinants that
// come with them.
#ifndef GPUGP_GP_CONJUGATE_GRADIENTS_H
#define GPUGP_GP_CONJUGATE_GRADIENTS_H

#include <functional>

#include "core/sparse.h"

namespace gpugp::vecchia {

// The unknowns: the process at each point, and any random effects.
struct Unknowns {
  Rows process, effects;
};

using LinearMap = std::function<Unknowns(const Unknowns&)>;

struct Iteration {
  Unknowns solution;
  bool has_converged = false;
  // For each column: its squared length at the start, and the coefficients of each step.
  std::vector<double> squares;
  std::vector<std::vector<double>> strides, turns;

  // With P = R'R, the sum over the columns R'z of z' log(inverse(R)' A inverse(R)) z, by Lanczos
  // quadrature.
  double log_quadrature() const;
};

// Solves A x = right, until each column's residual has shrunk by `tolerance`. `first` is inverse(P)
// times `right`.
Iteration conjugate_gradients(SparseAlgebra& algebra, const LinearMap& times,
                              const LinearMap& precondition, Unknowns right, Unknowns first,
                              double tolerance, Index most_steps, bool may_be_indefinite);

}  // namespace gpugp::vecchia

#endif
