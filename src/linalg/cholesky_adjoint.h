#ifndef GPUGP_LINALG_CHOLESKY_ADJOINT_H
#define GPUGP_LINALG_CHOLESKY_ADJOINT_H

#include "core/expression.h"

namespace gpugp {

// Reverse mode through the Cholesky factor, for a matrix taken as a function of its lower half.
Expr cholesky_adjoint(const Expr& factor, const Expr& factor_bar);

// The same where the adjoint of K is half of `scale` inverse(K) - inverse(L)' P B' inverse(L).
// `pair` is P beside B.
Expr adjoint_of_terms(const Expr& factor, double scale, const Expr& pair);

}  // namespace gpugp

#endif
