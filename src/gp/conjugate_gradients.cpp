#include "gp/conjugate_gradients.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/host.h"

namespace gpugp::vecchia {
namespace {

Numbers dots(SparseAlgebra& algebra, const Unknowns& x, const Unknowns& y) {
  Numbers sums = algebra.column_dots(x.process, y.process);
  if (x.effects.count > 0) {
    const Numbers more = algebra.column_dots(x.effects, y.effects);
    std::transform(sums.begin(), sums.end(), more.begin(), sums.begin(), std::plus<>());
  }
  if (!std::all_of(sums.begin(), sums.end(), [](double sum) { return std::isfinite(sum); })) {
    throw Error("not_positive_definite", "an iterative solve overflows.");
  }
  return sums;
}

Unknowns plus(SparseAlgebra& algebra, const Unknowns& x, const Numbers& times, const Unknowns& y) {
  return {algebra.plus(x.process, times, y.process),
          x.effects.count > 0 ? algebra.plus(x.effects, times, y.effects) : Rows{}};
}

}  // namespace

Iteration conjugate_gradients(SparseAlgebra& algebra, const LinearMap& times,
                              const LinearMap& precondition, Unknowns right, Unknowns first,
                              double tolerance, Index most_steps, bool may_be_indefinite) {
  const auto width = static_cast<size_t>(right.process.width);
  Iteration found{plus(algebra, first, Numbers(width, -1), first), false,
                  dots(algebra, right, first), std::vector<Numbers>(width),
                  std::vector<Numbers>(width)};
  Unknowns &residual = right, &direction = first;
  Numbers squares = found.squares, enough(width), strides(width), backwards(width), turns(width);
  const auto is_done = [&](size_t col) { return squares[col] <= enough[col]; };
  for (Index step = 0; step < most_steps && !found.has_converged; ++step) {
    host::poll_interrupt();
    Unknowns mapped = times(direction);
    const Numbers bends = dots(algebra, direction, mapped);
    for (size_t col = 0; col < width; ++col) {
      if (may_be_indefinite && bends[col] < 0 && !is_done(col)) {
        throw Error("not_positive_definite", "the posterior precision is not positive definite.");
      }
      strides[col] = is_done(col) || bends[col] <= 0 ? 0 : squares[col] / bends[col];
      backwards[col] = -strides[col];
    }
    found.solution = plus(algebra, found.solution, strides, direction);
    residual = plus(algebra, residual, backwards, mapped);
    mapped = {};
    const Unknowns guess = precondition(residual);
    const Numbers left = dots(algebra, residual, guess);
    found.has_converged = true;
    for (size_t col = 0; col < width; ++col) {
      turns[col] = strides[col] > 0 ? std::max(left[col], 0.0) / squares[col] : 0;
      if (strides[col] > 0) {
        found.strides[col].push_back(strides[col]);
        found.turns[col].push_back(turns[col]);
        squares[col] = left[col];
      }
      // With little noise the first step removes nearly everything, but not what is of interest.
      const double whole = found.squares[col];
      if (step == 0) {
        enough[col] = std::max(tolerance * tolerance * std::min(whole, 100 * std::abs(left[col])),
                               1e-30 * std::abs(whole));
      }
      found.has_converged = found.has_converged && is_done(col);
    }
    direction = plus(algebra, guess, turns, direction);
  }
  return found;
}

double Iteration::log_quadrature() const {
  double sum = 0;
  for (size_t col = 0; col < squares.size(); ++col) {
    const auto steps = static_cast<Index>(strides[col].size());
    if (steps == 0) continue;
    Eigen::VectorXd diagonal(steps), beside(steps - 1);
    for (Index k = 0; k < steps; ++k) {
      diagonal[k] = 1 / strides[col][k] + (k > 0 ? turns[col][k - 1] / strides[col][k - 1] : 0);
      if (k + 1 < steps) beside[k] = std::sqrt(turns[col][k]) / strides[col][k];
    }
    Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> parts;
    parts.computeFromTridiagonal(diagonal, beside);
    for (Index k = 0; k < steps; ++k) {
      const double weight = parts.eigenvectors()(0, k);
      sum += squares[col] * weight * weight * std::log(parts.eigenvalues()[k]);
    }
  }
  return sum;
}

}  // namespace gpugp::vecchia
