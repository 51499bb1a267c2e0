// The innermost loops of the CPU's own product and solve, for each instruction set. They are
// compiled with R's default flags, and chosen when they run.
#ifndef GPUGP_CPU_VECTOR_KERNELS_H
#define GPUGP_CPU_VECTOR_KERNELS_H

#include <vector>

#include "core/types.h"

namespace gpugp::cpu {

// A patch is the `rows` x `cols` cells whose sums fit in registers. A strip is as tall as a patch
// and packed column by column; a slab is as wide, and packed row by row.
struct VectorKernels {
  static constexpr Index kMostPatchCells = Index{24} * 8;

  const char* name;
  Index rows, cols;

  // patch = strip x slab, or that is added to it.
  void (*multiply)(Index depth, const double* strip, const double* slab, double* patch,
                   Index stride, bool accumulate);

  // strip = strip x inverse(T), for an upper T whose side is a multiple of `cols`. Each slab is
  // `size` deep, and holds -T but on the diagonal, where it holds T.
  void (*solve)(Index size, double* strip, const double* slabs);
};

// Those that this processor can run, the widest first.
const std::vector<VectorKernels>& usable_kernels();

}  // namespace gpugp::cpu

#endif
