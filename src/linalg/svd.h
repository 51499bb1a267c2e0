#ifndef GPUGP_LINALG_SVD_H
#define GPUGP_LINALG_SVD_H

#include <vector>

#include "core/expression.h"

namespace gpugp {

// a = left diag(values) right'. The values fall, and a side with no columns is null.
struct Svd {
  std::vector<double> values;
  Expr left, right;
};

// Columns past the shorter side complete an orthonormal basis.
Svd singular_decomposition(const Expr& a, Index left_columns, Index right_columns);

}  // namespace gpugp

#endif
