#ifndef GPUGP_LINALG_TRIDIAGONAL_H
#define GPUGP_LINALG_TRIDIAGONAL_H

#include <vector>

#include "core/backend.h"

namespace gpugp {

// Symmetric. Both are as long as its side, so the last of `below` is not used.
struct Tridiagonal {
  std::vector<double> diagonal, below;
};

// In no order, with each value's vector as a row.
struct Eigenrows {
  std::vector<double> values;
  Block rows;
};

// For a matrix whose norm is near 1, on a back end that has SpectralSteps.
Eigenrows tridiagonal_eigen(Backend& backend, Tridiagonal matrix, bool with_vectors);

std::vector<Index> rising_order(const std::vector<double>& values);

}  // namespace gpugp

#endif
