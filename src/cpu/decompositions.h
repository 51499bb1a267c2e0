// Whole decompositions of square, column-major matrices, by the LAPACK that R itself uses.
#ifndef GPUGP_CPU_DECOMPOSITIONS_H
#define GPUGP_CPU_DECOMPOSITIONS_H

#include <vector>

#include "core/types.h"

namespace gpugp::cpu {

// Rising. Reads the lower half, and if asked, replaces the matrix by the vectors.
std::vector<double> symmetric_eigenvalues(std::vector<double>& matrix, Index size,
                                          bool with_vectors);

// Replaces the diagonal by the eigenvalues, spoils the band below it, and gives the vectors.
// Several threads may call this at once.
std::vector<double> tridiagonal_eigenvectors(double* diagonal, double* below, Index size);

struct SingularParts {
  std::vector<double> values, left, right_transposed;  // the values fall
};
SingularParts singular_parts(std::vector<double> matrix, Index size, bool with_vectors);

}  // namespace gpugp::cpu

#endif
