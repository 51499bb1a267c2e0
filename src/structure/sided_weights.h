// The CPU's share of R/structure-grid.R, whose stacks would spend most of their time on memory.
#ifndef GPUGP_STRUCTURE_SIDED_WEIGHTS_H
#define GPUGP_STRUCTURE_SIDED_WEIGHTS_H

#include <Eigen/Core>

#include "cpu/vector_kernels.h"

namespace gpugp::structure {

// The stack of `precision` times some sided columns times `root`. A column is one of `first`, times
// the row of `second` for its `group`, which counts from 1.
struct SidedStack {
  using Matrix = Eigen::Map<Eigen::MatrixXd>;

  Matrix first, second, root, precision;
  const int* group;
  Eigen::ArrayXd kappa, values;
  bool with_noise;  // or else only the diagonal of the noise's weights is wanted
};

// As stack_weights() in R.
struct SidedWeights {
  Eigen::MatrixXd first, second, noise;
};

SidedWeights sided_weights(const cpu::VectorKernels& kernels, SidedStack stack);

}  // namespace gpugp::structure

#endif
