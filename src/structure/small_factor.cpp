#include "structure/small_factor.h"

#include <cfloat>
#include <cmath>

namespace gpugp::structure {

cpu::Cells as_cells(const Eigen::MatrixXd& matrix) {
  return {const_cast<double*>(matrix.data()), matrix.rows()};  // NOLINT(*-const-cast)
}

double factor_small(cpu::CovarianceChunk& chunk, Index first, const double* noise,
                    Eigen::Map<Eigen::MatrixXd> factor) {
  using Column = Eigen::Map<const Eigen::VectorXd>;
  const Index size = factor.rows();
  double scaled[cpu::CovarianceChunk::kMostRows], logarithm = 0;
  Index surplus = 0;  // of negative pivots over negative noises
  for (Index col = 0; col < size; ++col) {
    auto column = factor.col(col).tail(size - col);
    column = Column(chunk.evaluate({first + col, first + size}, first + col), size - col);
    // As in sound_pivot() of gp/covariance_formulas.h.
    const double least = 32 * DBL_EPSILON * (column[0] + std::abs(noise[col]));
    column[0] += noise[col];
    for (Index k = 0; k < col; ++k) scaled[k] = factor(col, k) * factor(k, k);
    column.noalias() -= factor.bottomLeftCorner(size - col, col) * Column(scaled, col);
    const double pivot = column[0];
    if (!(std::abs(pivot) > least)) return NAN;
    column.tail(size - col - 1) *= 1 / pivot;
    surplus += (pivot < 0 ? 1 : 0) - (noise[col] < 0 ? 1 : 0);
    logarithm += std::log(std::abs(pivot));
  }
  return surplus == 0 ? logarithm : NAN;
}

void whiten_vector(const SmallFactor& factor, double* cells) {
  Eigen::Map<Eigen::VectorXd> x(cells, factor.rows());
  for (Index col = 0; col < x.size(); ++col) {
    x.tail(x.size() - col - 1) -= x[col] * factor.col(col).tail(x.size() - col - 1);
  }
}

void whiten_rows(const SmallFactor& factor, Eigen::MatrixXd& x) {
  if (x.rows() == 1) return whiten_vector(factor, x.data());
  for (Index col = 1; col < x.cols(); ++col) {
    for (Index k = 0; k < col; ++k) x.col(col) -= factor(col, k) * x.col(k);
  }
}

void unwhiten_rows(const SmallFactor& factor, Eigen::MatrixXd& x) {
  for (Index col = x.cols() - 1; col >= 0; --col) {
    x.col(col) *= 1 / factor(col, col);
    const Index rest = x.cols() - col - 1;
    if (x.rows() == 1) {
      x(0, col) -= factor.col(col).tail(rest).dot(
          Eigen::Map<Eigen::VectorXd>(x.data(), x.cols()).tail(rest));
      continue;
    }
    for (Index k = col + 1; k < x.cols(); ++k) x.col(col) -= factor(k, col) * x.col(k);
  }
}

void invert_small(const SmallFactor& factor, Eigen::MatrixXd& inverse) {
  const Index size = factor.rows();
  inverse.resize(size, size);
  for (Index col = size - 1; col >= 0; --col) {
    const Index rest = size - col - 1;
    auto below = inverse.col(col).tail(rest);
    below.noalias() = -inverse.bottomRightCorner(rest, rest) * factor.col(col).tail(rest);
    inverse.row(col).tail(rest) = below.transpose();
    inverse(col, col) = 1 / factor(col, col) - below.dot(factor.col(col).tail(rest));
  }
}

}  // namespace gpugp::structure
