#include "cpu/decompositions.h"

#include <string>

#include "core/host.h"
#include "cpu/blas.h"

namespace gpugp::cpu {
namespace {

// Calls routine(work, length, failed) twice: first to ask how much room it wants.
template <class Routine>
void with_workspace(const char* name, Routine routine) {
  double wanted = 0;
  int length = -1, failed = 0;
  routine(&wanted, &length, &failed);
  length = narrow(static_cast<Index>(wanted));
  std::vector<double> work(std::max(length, 1));
  routine(work.data(), &length, &failed);
  if (failed != 0) throw Error("check_failed", std::string(name) + " did not converge.");
}

// LAPACK counts its workspace in 32 bits, and would not notice the overflow.
void require_countable(Index size, double squares_of_workspace) {
  if (squares_of_workspace * cells(size + 4, size + 4) > INT_MAX) {
    throw BadArgument("LAPACK cannot find the vectors of a matrix of order " +
                      std::to_string(size) + ". Use a GPU, or ask for the values alone.");
  }
}

}  // namespace

std::vector<double> symmetric_eigenvalues(std::vector<double>& matrix, Index size,
                                          bool with_vectors) {
  if (with_vectors) require_countable(size, 2);
  const int order = narrow(size), count = narrow(3 + 5 * size);
  std::vector<double> values(size);
  std::vector<int> integers(count);
  with_workspace("LAPACK's dsyevd", [&](double* work, int* length, int* failed) {
    F77_CALL(dsyevd)
    (with_vectors ? "V" : "N", "L", &order, matrix.data(), &order, values.data(), work, length,
     integers.data(), &count, failed FCONE FCONE);
  });
  return values;
}

std::vector<double> tridiagonal_eigenvectors(double* diagonal, double* below, Index size) {
  const int order = narrow(size);
  std::vector<double> vectors(size * size), work(2 * size);
  int failed = 0;
  F77_CALL(dsteqr)
  ("I", &order, diagonal, below, vectors.data(), &order, work.data(), &failed FCONE);
  if (failed != 0) throw Error("check_failed", "LAPACK's dsteqr did not converge.");
  return vectors;
}

SingularParts singular_parts(std::vector<double> matrix, Index size, bool with_vectors) {
  if (with_vectors) require_countable(size, 4);
  const int order = narrow(size);
  const std::vector<double> room(with_vectors ? size * size : 1);
  SingularParts parts{std::vector<double>(size), room, room};
  std::vector<int> integers(8 * size);
  with_workspace("LAPACK's dgesdd", [&](double* work, int* length, int* failed) {
    F77_CALL(dgesdd)
    (with_vectors ? "S" : "N", &order, &order, matrix.data(), &order, parts.values.data(),
     parts.left.data(), &order, parts.right_transposed.data(), &order, work, length,
     integers.data(), failed FCONE);
  });
  return parts;
}

// LAPACK scales each reflection to start with 1, and leaves out those that only change a sign.
void CpuBackend::reflect_columns(const Block& panel, const Block& leads) {
  host::poll_interrupt();
  const Operand block(panel);
  const int rows = narrow(panel.rows()), cols = narrow(panel.cols());
  const Cells a(panel), lead(leads);
  with_workspace("LAPACK's dgeqrf", [&](double* work, int* length, int* failed) {
    F77_CALL(dgeqrf)(&rows, &cols, block.data, &block.stride, lead.data(), work, length, failed);
  });
  for (Index col = 0; col < std::min(rows - 1, cols); ++col) {
    if (lead(col, 0) == 0 && a(col, col) != 0) {
      lead(col, 0) = 2;
      for (Index later = col; later < cols; ++later) a(col, later) = -a(col, later);
    }
    for (Index row = col + 1; row < rows; ++row) a(row, col) *= lead(col, 0);
  }
}

}  // namespace gpugp::cpu
