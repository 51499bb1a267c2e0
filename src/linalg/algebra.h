// Products, factors and solves of lazy matrices, which keep their views. Shapes are the caller's
// to check.
#ifndef GPUGP_LINALG_ALGEBRA_H
#define GPUGP_LINALG_ALGEBRA_H

#include "core/expression.h"

namespace gpugp {

Expr multiply(const Expr& a, const Expr& b);

// The lower half of the square a b.
Expr lower_product(const Expr& a, const Expr& b);

// a a', of which one half is computed.
Expr gram(const Expr& a);

// The lower factor of the matrix whose lower half is that of `a`.
Expr cholesky(const Expr& a);

// Sums the logarithms of a factor's diagonal, or throws NotPositiveDefinite if it had failed.
double log_diagonal_sum(const Block& factor);

// Of a lower, upper or diagonal view.
Expr triangular_inverse(const Expr& t);

// inverse(t) x, for the half of t named.
Expr triangular_solve(const Expr& t, const Expr& x, Triangle part);

// x with the given cells replaced: `cells` has the columns row, column and value.
Expr replace_cells(const Expr& x, const Expr& cells);

}  // namespace gpugp

#endif
