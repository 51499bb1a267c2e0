#ifndef GPUGP_LINALG_QR_H
#define GPUGP_LINALG_QR_H

#include <vector>

#include "linalg/reflections.h"

namespace gpugp {

// The factors of a matrix's columns in the order `pivot`, of which the first `rank` are
// independent.
struct Qr {
  Householder factors;
  std::vector<Index> pivot;
  Index rank;
};

// By base R's rule: a column goes to the end if the columns that were kept before it leave less
// than `tolerance` of its norm.
Qr pivoted_qr(const Expr& a, double tolerance);

}  // namespace gpugp

#endif
