// Householder reflections. Each is a column u, and stands for I - 2 u u' / u'u, or for I if u is
// zero. They act on the rows of a transposed matrix, which is how the product kernel reads best.
#ifndef GPUGP_LINALG_REFLECTIONS_H
#define GPUGP_LINALG_REFLECTIONS_H

#include "core/expression.h"

namespace gpugp {

// Q = H1 H2 ..., for the columns of `vectors`, which are zero above their diagonal.
struct Reflections {
  Expr vectors;

  // x = x Q, or x Q'.
  void multiply_rows(const Block& x, bool by_transpose) const;

  // Q y, or Q'y.
  Expr times(const Expr& y, bool transposed) const;

  // The first columns of Q.
  Expr columns(Index count) const;
};

// A = Q R, as LINPACK and so base R hold it: R on and above the diagonal, and the reflections below
// it, with their first cells in `leads`.
struct Householder {
  Expr compact, leads;

  Reflections q() const;
  Expr r() const;  // with no more rows than columns
};

// With no pivoting. The cells' squares must not overflow, and a column whose squares underflow
// counts as zero.
Householder householder_qr(const Expr& a);

}  // namespace gpugp

#endif
