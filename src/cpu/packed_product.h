// The CPU's own product and triangular solve, by the method of Goto and van
// de Geijn (2008). No cell's sum depends on how the work is shared among threads.
#ifndef GPUGP_CPU_PACKED_PRODUCT_H
#define GPUGP_CPU_PACKED_PRODUCT_H

#include "cpu/range.h"
#include "cpu/vector_kernels.h"

namespace gpugp::cpu {

// How far each row, or each column, lies from the first. A step may be negative.
struct Spacing {
  Index step;
  const Index* offsets = nullptr;  // if there is no one step

  Index operator[](Index at) const { return offsets != nullptr ? offsets[at] : at * step; }
  bool is_adjacent() const { return offsets == nullptr && step == 1; }

  // Moves the start, and `data` if need be.
  Spacing from(Index at, double*& data) const {
    if (offsets != nullptr) return {step, offsets + at};
    data += at * step;
    return *this;
  }
};

// A matrix in memory. Outside its band it counts as zero, and is neither read nor written.
struct Strided {
  static constexpr Index kFar = Index{1} << 60;

  double* data;
  Index rows, cols;
  Spacing down, across;
  Band band = {-kFar, kFar};

  double& operator()(Index row, Index col) const { return data[down[row] + across[col]]; }
  Strided t() const { return {data, cols, rows, across, down, {-band.last, -band.first}}; }
  Strided sub(Index row, Index col, Index height, Index width) const {
    double* corner = data;
    const Spacing own_down = down.from(row, corner), own_across = across.from(col, corner);
    const Band moved{band.first + row - col, band.last + row - col};
    return {corner, height, width, own_down, own_across, moved};
  }
  // For evenly spaced columns. It loses its band.
  Strided last_column_first() const {
    return {data + across[cols - 1], rows, cols, down, {-across.step}};
  }
};

// c = alpha a b, or that is added to it. The cells of a column of c must be adjacent.
struct PackedProduct {
  Strided c, a, b;
  double alpha = 1;
  bool accumulate = false;
};

void multiply_packed(const VectorKernels& kernels, const PackedProduct& product);

// The same on this thread, for use inside a task.
void multiply_alone(const VectorKernels& kernels, const PackedProduct& product);

// x = x inverse(t), for a small t, both evenly spaced. Only one half of t is read, and of a unit
// one not the diagonal.
void solve_packed(const VectorKernels& kernels, Strided x, Strided t, bool is_lower, bool is_unit);

}  // namespace gpugp::cpu

#endif
