#include "gp/exact.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/evaluate.h"
#include "gp/covariance.h"
#include "linalg/algebra.h"

namespace gpugp {

namespace {

// A repeated point leaves a squared pivot of a few epsilon times its diagonal cell, of either sign.
constexpr double kLeastPivot = 32;

// A line search can ask for one gradient and then many values, but seldom for two gradients.
constexpr int kGradientsToExpectMore = 2;

// Fills a piece of -inverse(K) = -U U' that starts at (row, col), on or under the diagonal.
void write_negated_precision(const Block& u, const Block& piece, Index row, Index col) {
  const Block right = u.cols_from(row, u.cols() - row);
  u.backend().multiply({piece, right.rows_from(row, piece.rows()),
                        right.rows_from(col, piece.cols()).t(), -1, false, Accuracy::ByRow});
}

}  // namespace

Expr row_squares(const Block& x) { return read(reduce(read(x) * read(x), {formulas::kSum, true})); }

Block least_pivot_squares(const Block& k, double epsilon) {
  return copy_of(kLeastPivot * epsilon * diagonal_of(read(k)), Packing::Full);
}

Expr log_pivots(const Block& lower, const Block& least_squares) {
  const Expr pivots = diagonal_of(read(lower));
  const Expr is_sound = apply(Function::cell_greater, {pivots * pivots, read(least_squares)});
  return apply(Function::cell_log, {pivots * is_sound});
}

Likelihood::Likelihood(const Expr& points, double epsilon)
    : points_(as_points(points)), epsilon_(epsilon) {}

void Likelihood::observe(const Expr& data, const Expr& known_variance) {
  factored_ = false;
  inverse_ = {};
  ahead_ = {};
  if (data->cols != data_.cols()) work_ = {};
  data_ = as_block(data);
  known_variance_ = as_block(known_variance);
}

void Likelihood::begin(const Covariance& covariance, double noise_variance) {
  factored_ = false;
  inverse_ = {};
  ahead_ = {};
  if (std::exchange(awaits_gradient_, true)) gradients_in_a_row_ = 0;
  covariance_ = covariance;
  noise_variance_ = noise_variance;
  if (!work_.is_empty()) return;
  Backend& backend = points_.backend();
  const Index gap_end = round_up(size(), backend.block_size());
  work_ = backend.allocate(gap_end + data_.cols(), size(), Packing::Lower);
}

Block Likelihood::whitened() const {
  return work_.rows_from(work_.rows() - data_.cols(), data_.cols());
}

Likelihood::Summary Likelihood::factor(const Covariance& covariance, double noise_variance) {
  begin(covariance, noise_variance);
  return factor_from(0);
}

// The earlier factor's last, partial block is done again, so that the new work starts on a block.
Likelihood::Summary Likelihood::extend(const Likelihood& earlier) {
  Backend& backend = points_.backend();
  require_same_backend(backend, earlier.points_.backend());
  begin(earlier.covariance_, earlier.noise_variance_);
  const Index kept = earlier.size() / backend.block_size() * backend.block_size();
  assign(work_.sub(0, 0, kept, kept), read(earlier.work_.sub(0, 0, kept, kept)));
  return factor_from(kept);
}

// The leading `first` rows of L are in place already.
Likelihood::Summary Likelihood::factor_from(Index first) {
  Backend& backend = points_.backend();
  const Index rest = size() - first, below = work_.rows() - first;
  const Expr known = read(known_variance_.rows_from(first, rest));
  const Block noise = copy_of(known + constant_like(known, noise_variance_), Packing::Full);
  // The rows between K and D' are zero, and stay so.
  const Index unit = backend.block_size();
  if (size() % unit != 0) fill(work_.rows_from(size() / unit * unit, unit), 0);
  backend.covariance(lower().rows_from(first, rest),
                     {covariance_, points_.rows_from(first, rest), points_}, noise, std::nullopt);
  assign(whitened(), read(data_.t()));
  const Block least_squares = least_pivot_squares(lower(), epsilon_);
  if (first > 0) fill(least_squares.rows_from(0, first), 0);

  const Block left = work_.sub(first, 0, below, first),
              right = work_.sub(first, first, below, rest);
  if (first > 0) {
    backend.solve_right(left, work_.sub(0, 0, first, first).t(), Triangle::Upper);
    backend.multiply({right, left, left.rows_from(0, rest).t(), -1, true, Accuracy::ByRow});
  }
  Block inverse;
  if (first == 0 && gradients_in_a_row_ == kGradientsToExpectMore) {
    inverse = backend.cholesky_with_inverse(right);
  } else {
    backend.cholesky(right);
  }

  const Block products = backend.allocate(data_.cols(), data_.cols(), Packing::Full);
  backend.multiply({products, whitened(), whitened().t()});
  Summary summary{log_determinant(least_squares), download(read(products))};
  factored_ = true;
  if (!inverse.is_empty()) {
    // This runs while the caller thinks.
    const Block whole = backend.allocate(size(), size(), Packing::Lower);
    write_negated_precision(inverse, whole, 0, 0);
    ahead_ = {inverse, whole};
  }
  return summary;
}

// Throws unless the square of each pivot is above its cell of the vector.
double Likelihood::log_determinant(const Block& least_squares) const {
  const Expr logs = log_pivots(lower(), least_squares);
  const double sum = reduce_to_number(logs, formulas::kSum);
  if (std::isfinite(sum)) return 2 * sum;
  const std::optional<Cell> failure = first_failure(apply(Function::cell_is_finite, {logs}));
  throw NotPositiveDefinite(failure ? failure->row + 1 : size());
}

void Likelihood::invert() {
  if (is_inverted()) return;
  const Block factor = lower();
  factored_ = false;
  work_ = {};  // the inverse spoils it, and hands its memory back to the pool
  inverse_ = std::exchange(ahead_.inverse, {});
  if (inverse_.is_empty()) inverse_ = points_.backend().invert_transposed(factor);
}

Likelihood::Gradient Likelihood::gradient(const Expr& mix, bool with_diagonal, bool with_points) {
  Backend& backend = points_.backend();
  const Block mixed = as_block(multiply(read(whitened().t()), mix));
  invert();
  const Block v = backend.allocate(size(), mixed.cols(), Packing::Full);
  backend.multiply({v, inverse_, mixed});
  Gradient result = paired_gradient(v, v, with_diagonal, with_points);
  inverse_ = {};
  return result;
}

// inverse(K) = U U' is formed a piece at a time, and used at once.
Likelihood::Gradient Likelihood::paired_gradient(const Block& left, const Block& right,
                                                 bool with_diagonal, bool with_points) {
  Backend& backend = points_.backend();
  invert();
  const Block& u = inverse_;
  CovarianceAdjoint adjoint(covariance_, points_, with_points);
  if (std::exchange(awaits_gradient_, false)) {
    gradients_in_a_row_ = std::min(gradients_in_a_row_ + 1, kGradientsToExpectMore);
  }
  if (const Block whole = std::exchange(ahead_.negated_precision, {}); !whole.is_empty()) {
    adjoint.add(0, 0, {whole, left, right});
  } else {
    const auto [length, width] = backend.piece_shape(size());
    const bool is_whole = width >= size();
    const Block scratch =
        backend.allocate(length, width, is_whole ? Packing::Lower : Packing::Full);
    for (Index col = 0; col < size(); col += width) {
      for (Index row = col; row < size(); row += length) {
        const Block room = row == col && !is_whole ? backend.lower_twin(scratch) : scratch;
        const Block piece =
            room.sub(0, 0, std::min(length, size() - row), std::min(width, size() - col));
        write_negated_precision(u, piece, row, col);
        adjoint.add(row, col,
                    {piece, left.rows_from(row, piece.rows()), right.rows_from(col, piece.cols())});
      }
    }
  }
  Gradient result{adjoint.sums(), {}, {}};
  if (with_diagonal) {
    const Expr paired = read(reduce(read(left) * read(right), {formulas::kSum, true}));
    result.diagonal = download(0.5 * (paired - row_squares(u)));
  }
  if (with_points) result.by_points = download(adjoint.by_x());
  return result;
}

}  // namespace gpugp
