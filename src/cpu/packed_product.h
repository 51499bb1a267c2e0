// The CPU's own product and triangular solve, by the method of Goto and van
// de Geijn (2008). No cell's sum depends on how the work is shared among threads.
#ifndef GPUGP_CPU_PACKED_PRODUCT_H
#define GPUGP_CPU_PACKED_PRODUCT_H

#include "core/block.h"
#include "cpu/vector_kernels.h"

namespace gpugp::cpu {

// A matrix in memory. Either step may be negative. Outside its band it counts as zero, and is
// neither read nor written.
struct Strided {
  static constexpr Index kFar = Index{1} << 60;

  double* data;
  Index rows, cols, down, across;
  Band band = {-kFar, kFar};

  double& operator()(Index row, Index col) const { return data[row * down + col * across]; }
  Strided t() const { return {data, cols, rows, across, down, {-band.last, -band.first}}; }
  Strided sub(Index row, Index col, Index height, Index width) const {
    const Band moved{band.first + row - col, band.last + row - col};
    return {&(*this)(row, col), height, width, down, across, moved};
  }
  // It loses its band.
  Strided last_column_first() const { return {&(*this)(0, cols - 1), rows, cols, down, -across}; }
};

// c = alpha a b, or that is added to it. The cells of a column of c must be adjacent.
struct PackedProduct {
  Strided c, a, b;
  double alpha = 1;
  bool accumulate = false;
};

void multiply_packed(const VectorKernels& kernels, const PackedProduct& product);

// x = x inverse(t), for a small t. Only one half of it is read, and of a unit one not the diagonal.
void solve_packed(const VectorKernels& kernels, Strided x, Strided t, bool is_lower, bool is_unit);

}  // namespace gpugp::cpu

#endif
