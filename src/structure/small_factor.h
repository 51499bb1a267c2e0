// K = L D L' for a few points, on one thread. A factor holds L, with D on its diagonal.
#ifndef GPUGP_STRUCTURE_SMALL_FACTOR_H
#define GPUGP_STRUCTURE_SMALL_FACTOR_H

#include <Eigen/Core>

#include "cpu/covariance_chunk.h"

namespace gpugp::structure {

using SmallFactor = Eigen::Map<const Eigen::MatrixXd>;

// For a chunk, which only reads its points.
cpu::Cells as_cells(const Eigen::MatrixXd& matrix);

// Of the chunk's points from `first` on, each with its noise. Gives the logarithm of the size of
// the determinant, or NaN if the process has no posterior.
double factor_small(cpu::CovarianceChunk& chunk, Index first, const double* noise,
                    Eigen::Map<Eigen::MatrixXd> factor);

// cells = inverse(L) cells.
void whiten_vector(const SmallFactor& factor, double* cells);

// x = x inverse(L)', and then x = x inverse(D) inverse(L).
void whiten_rows(const SmallFactor& factor, Eigen::MatrixXd& x);
void unwhiten_rows(const SmallFactor& factor, Eigen::MatrixXd& x);

// inverse(K), by Takahashi's recurrence.
void invert_small(const SmallFactor& factor, Eigen::MatrixXd& inverse);

}  // namespace gpugp::structure

#endif
