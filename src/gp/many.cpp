#include "gp/many.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/evaluate.h"
#include "core/parallel.h"
#include "gp/exact.h"
#include "structure/small_factor.h"

namespace gpugp {
namespace {

using Eigen::MatrixXd;

// Up to these sizes each thread of the host takes whole sets.
constexpr Index kMostHostRows = 200, kMostHostRowsBesideDevice = 100;
static_assert(kMostHostRows <= cpu::CovarianceChunk::kMostRows);

// Fewer sets would not repay building the kernels for layers.
constexpr Index kLeastLayers = 8;

constexpr Index kManyCellsPerTask = 1 << 13;

bool suits_host(const Backend& backend, Index size) {
  return size <= (backend.id() == "cpu" ? kMostHostRows : kMostHostRowsBesideDevice);
}

MatrixXd layers_of(const Block& block, Index layers) {
  MatrixXd found(block.rows() * block.cols(), layers);
  block.backend().download_layers(block, found.data());
  return found;
}

Block in_layers(Backend& layered, const double* from, Index rows, Index cols) {
  Block block = layered.allocate(rows, cols, Packing::Full);
  layered.upload_layers(block, from);
  return block;
}

}  // namespace

bool Likelihoods::gain_on(Backend& backend, Index size, Index count) {
  return suits_host(backend, size) || (count >= kLeastLayers && backend.most_layers(size) > 1);
}

Likelihoods::Likelihoods(Backend& backend, Job job) : job_(std::move(job)) {
  const auto count = static_cast<Index>(job_.covariances.size());
  log_determinants = log_roots = squares = Eigen::VectorXd::Constant(count, NAN);
  shifts.setZero(terms(), count);
  root_inverses.setZero(terms() * terms(), count);
  sums.setZero(job_.with_sums ? CovarianceSums::count_with_loadings(job_.covariances[0]) : 0,
               count);
  diagonals.setZero(job_.with_diagonal ? size() : 0, count);
  if (suits_host(backend, size())) {
    const Index run = ceil_divide(kManyCellsPerTask, size() * size());
    parallel_for(ceil_divide(count, run),
                 [&](Index task) { find_on_host(task * run, std::min(count, (task + 1) * run)); });
    return;
  }
  const auto shared_by_layers = [&](const MatrixXd& x, Index cols) {
    return upload(backend, x.data(), x.rows(), cols)->block;
  };
  const Shared shared{shared_by_layers(job_.points, job_.points.cols()),
                      shared_by_layers(job_.data, job_.data.cols()),
                      shared_by_layers(job_.variances, 1)};
  // Equal runs reuse their buffers.
  const Index run = ceil_divide(count, ceil_divide(count, backend.most_layers(size())));
  for (Index first = 0; first < count; first += run) {
    const Index layers = std::min(run, count - first);
    find_in_layers(*backend.with_layers(layers), shared, first, layers);
  }
}

// By Cholesky's method, with the last column as one more row of the factor.
MatrixXd Likelihoods::profile(Index set, const MatrixXd& products) {
  const Index last = terms();
  MatrixXd lower = products;
  Eigen::Map<MatrixXd> root_inverse(root_inverses.col(set).data(), last, last);
  log_roots[set] = 0;
  for (Index col = 0; col < last; ++col) {
    const Index rest = last + 1 - col;
    lower.col(col).tail(rest) -=
        lower.bottomLeftCorner(rest, col).lazyProduct(lower.row(col).head(col).transpose()).eval();
    const double pivot = std::sqrt(lower(col, col));
    lower.col(col).tail(rest) /= pivot;
    log_roots[set] += std::log(pivot);
    root_inverse.col(col) =
        root_inverse.leftCols(col).lazyProduct(lower.row(col).head(col).transpose()).eval() /
        -pivot;
    root_inverse(col, col) = 1 / pivot;
  }
  squares[set] = products(last, last) - lower.row(last).head(last).squaredNorm();
  shifts.col(set) = root_inverse.lazyProduct(lower.row(last).head(last).transpose());
  MatrixXd mix = MatrixXd::Zero(last + 1, mix_columns());
  mix.col(0).head(last) = -shifts.col(set);
  mix(last, 0) = 1;
  if (job_.reml) mix.topRightCorner(last, last) = root_inverse;
  return mix;
}

void Likelihoods::find_on_host(Index first, Index end) {
  using namespace structure;
  MatrixXd cells(size(), size()), weights;
  const SmallFactor factor(cells.data(), size(), size());
  for (Index set = first; set < end; ++set) {
    const Covariance& covariance = job_.covariances[set];
    cpu::CovarianceChunk chunk(covariance, as_cells(job_.points), as_cells(job_.points));
    const Eigen::VectorXd noise =
        job_.variances.col(set % job_.variances.cols()).array() + job_.nuggets[set];
    log_determinants[set] = factor_small(chunk, 0, noise.data(), {cells.data(), size(), size()});
    if (std::isnan(log_determinants[set])) continue;
    MatrixXd x = job_.data.transpose();
    whiten_rows(factor, x);
    const MatrixXd scaled = x * factor.diagonal().cwiseInverse().asDiagonal();
    const MatrixXd mix = profile(set, scaled.lazyProduct(x.transpose()));
    if (!job_.with_sums) continue;

    MatrixXd v = mix.transpose().lazyProduct(x);
    unwhiten_rows(factor, v);
    invert_small(factor, weights);
    MatrixXd by_x = MatrixXd::Zero(covariance.loadings ? size() : 0, covariance.entry_count());
    double* own = sums.col(set).data();
    for (Index col = 0; col < size(); ++col) {
      auto column = weights.col(col).tail(size() - col);
      column = v.rightCols(size() - col).transpose().lazyProduct(v.col(col)) - column;
      own[CovarianceSums::kTrace] += column[0] /= 2;
      if (job_.with_diagonal) diagonals(col, set) = column[0];
      chunk.evaluate({col, size()}, col);
      if (covariance.loadings) {
        chunk.add_adjoint(column.data(), own, as_cells(by_x), as_cells(by_x));
      } else {
        chunk.add_adjoint(column.data(), own);
      }
    }
    CovarianceSums::add_by_loadings(covariance, by_x.rows(), job_.points, by_x, own);
  }
}

void Likelihoods::find_in_layers(Backend& layered, const Shared& shared, Index first, Index count) {
  const Index unit = layered.block_size(), columns = terms() + 1;
  Block noise;
  if (job_.variances.cols() > 1) {
    noise = in_layers(layered, job_.variances.col(first).data(), size(), 1);
  } else {
    noise = layered.allocate(size(), 1, Packing::Full);
    assign(noise, read(shared.variances));
  }
  assign(noise,
         read(noise) + as_rows(read(in_layers(layered, &job_.nuggets[first], 1, 1)), size()));

  Block work = layered.allocate(round_up(size(), unit) + columns, size(), Packing::Lower);
  Block lower = work.rows_from(0, size()),
        whitened = work.rows_from(work.rows() - columns, columns);
  if (size() % unit != 0) fill(work.rows_from(size() / unit * unit, unit), 0);
  const Covariance* covariances = &job_.covariances[first];
  layered.covariance(lower, {*covariances, shared.points, shared.points, covariances}, noise,
                     std::nullopt);
  assign(whitened, read(shared.data.t()));
  const Block least_squares = least_pivot_squares(lower, DBL_EPSILON);
  layered.cholesky(work);
  const Block products = layered.allocate(columns, columns, Packing::Full);
  layered.multiply({products, whitened, whitened.t()});
  const Block logs = reduce(log_pivots(lower, least_squares), {formulas::kSum, false});
  log_determinants.segment(first, count) = 2 * layers_of(logs, count).transpose();

  const MatrixXd all_products = layers_of(products, count);
  MatrixXd mixes(columns * mix_columns(), count);
  for (Index layer = 0; layer < count; ++layer) {
    Eigen::Map<MatrixXd>(mixes.col(layer).data(), columns, mix_columns()) =
        profile(first + layer,
                Eigen::Map<const MatrixXd>(all_products.col(layer).data(), columns, columns));
  }
  if (!job_.with_sums) return;

  const Block mixed = layered.allocate(size(), mix_columns(), Packing::Full);
  layered.multiply({mixed, whitened.t(), in_layers(layered, mixes.data(), columns, mix_columns())});
  const Block u = layered.invert_transposed(lower);
  work = lower = whitened = {};
  const Block v = layered.allocate(size(), mix_columns(), Packing::Full);
  layered.multiply({v, u, mixed});
  const Block negated_precision = layered.allocate(size(), size(), Packing::Lower);
  layered.multiply({negated_precision, u, u.t(), -1, false, Accuracy::ByRow});
  add_sums(negated_precision, v, shared.points, first, count);
  if (job_.with_diagonal) {
    const Expr diagonal = 0.5 * (row_squares(v) + diagonal_of(read(negated_precision)));
    diagonals.middleCols(first, count) = layers_of(copy_of(diagonal, Packing::Full), count);
  }
}

void Likelihoods::add_sums(const Block& negated_precision, const Block& v, const Block& points,
                           Index first, Index count) {
  Backend& layered = v.backend();
  const Covariance* covariances = &job_.covariances[first];
  const auto zeros = [&](Index rows, Index cols) {
    return copy_of(constant(layered, rows, cols, 0), Packing::Full);
  };
  const Index entries = covariances->entry_count();
  const Block by_x = covariances->loadings ? zeros(size(), entries) : Block();
  const Block totals = zeros(CovarianceSums::count(*covariances), 1);
  layered.covariance_adjoint({totals, by_x, by_x}, {*covariances, points, points, covariances},
                             {negated_precision, v, v});
  sums.block(0, first, totals.rows(), count) = layers_of(totals, count);
  if (by_x.is_empty()) return;
  const MatrixXd by_entries = layers_of(by_x, count);
  for (Index layer = 0; layer < count; ++layer) {
    CovarianceSums::add_by_loadings(
        covariances[layer], size(), job_.points,
        Eigen::Map<const MatrixXd>(by_entries.col(layer).data(), size(), entries),
        sums.col(first + layer).data());
  }
}

}  // namespace gpugp
