#ifndef GPUGP_LINALG_EIGEN_H
#define GPUGP_LINALG_EIGEN_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

struct Spectrum {
  std::vector<double> values;
  Expr vectors;  // a column for each value, or null
};

// Of the symmetric matrix whose lower half is that of `a`. The values fall.
Spectrum symmetric_eigen(const Expr& a, bool with_vectors);

// Whether a square matrix is left to LAPACK: on the host, or too small to repay its launches.
bool is_for_lapack(const Expr& a);

}  // namespace gpugp

#endif
