// R's BLAS and LAPACK, and their view of a block.
#ifndef GPUGP_CPU_BLAS_H
#define GPUGP_CPU_BLAS_H

#include <climits>

#include "core/error.h"
#include "cpu/cpu_backend.h"

#define USE_FC_LEN_T
#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>

namespace gpugp::cpu {

inline int narrow(Index size) {
  if (size > INT_MAX) throw BadArgument("a dimension is too large for BLAS.");
  return static_cast<int>(size);
}

struct Operand {
  explicit Operand(const Block& block)
      : data(Cells(block).data()),
        stride(narrow(Cells(block).stride())),
        transposed(block.is_transposed() ? "T" : "N") {}

  double* data;
  int stride;
  const char* transposed;
};

}  // namespace gpugp::cpu

#endif
