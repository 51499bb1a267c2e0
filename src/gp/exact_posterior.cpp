#include "gp/exact_posterior.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/evaluate.h"
#include "gp/covariance.h"
#include "linalg/algebra.h"

namespace gpugp {
namespace {

Block cross_covariance(const Covariance& covariance, const Expr& points, const Block& x,
                       std::optional<Index> by_input) {
  require_same_backend(*points->backend, x.backend());
  Block k = x.backend().allocate(points->rows, x.rows(), Packing::Full);
  x.backend().covariance(k, {covariance, as_points(points), x}, {}, by_input);
  return k;
}

void whiten(const Likelihood& model, const Block& rows) {
  rows.backend().solve_right(rows, model.lower().t(), Triangle::Upper);
}

}  // namespace

Expr solve(const Likelihood& model, const Expr& columns) {
  if (model.is_inverted()) {
    const Expr u = read(model.inverse());
    return multiply(u, multiply(transpose(u), columns ? columns : read(model.data())));
  }
  const Block turned =
      copy_of(columns ? transpose(columns) : read(model.whitened()), Packing::Full);
  if (columns) whiten(model, turned);
  turned.backend().solve_right(turned, model.lower(), Triangle::Lower);
  return read(turned.t());
}

std::vector<double> predict(const Likelihood& model, const Covariance& covariance,
                            const Expr& points, bool variance, Index inputs) {
  std::vector<double> result;
  const auto append = [&](const Expr& columns) {
    const std::vector<double> cells = download(columns);
    result.insert(result.end(), cells.begin(), cells.end());
  };
  const Block a = cross_covariance(covariance, points, model.points(), std::nullopt);
  append(multiply(read(a), model.weights));
  if (variance) {
    whiten(model, a);
    append(row_squares(a));
    if (inputs > 0) a.backend().solve_right(a, model.lower(), Triangle::Lower);
  }
  for (Index input = 0; input < inputs; ++input) {
    const Expr slope = read(cross_covariance(covariance, points, model.points(), input));
    append(multiply(slope, model.weights));
    if (variance) append(read(reduce(2 * read(a) * slope, {formulas::kSum, true})));
  }
  return result;
}

// A key is a correlation's level times the number of points, plus the point. That is a whole number
// which the arithmetic holds exactly, so one maximum gives both, and no two are equal.
std::vector<double> most_correlated(const Likelihood& model, const Expr& points,
                                    const Correlated& wanted) {
  const Block weights = cross_covariance(model.covariance(), points, model.points(), std::nullopt);
  Backend& backend = weights.backend();
  whiten(model, weights);
  backend.solve_right(weights, model.lower(), Triangle::Lower);
  const Index rows = weights.rows(), size = model.size();
  const Expr process = read(weights) * as_rows(wanted.noises, rows);

  // Finer levels would let rounding errors choose between points.
  constexpr double kMostLevels = 1 << 24;
  const auto count = static_cast<double>(size);
  const double levels = std::min(std::floor(1 / model.epsilon() / count), kMostLevels);
  std::vector<double> numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Expr whole =
      process + multiply(wanted.new_points.roots, transpose(wanted.own_points.roots));
  const Expr shared = whole * whole * as_columns(wanted.new_points.precisions, size) *
                      as_rows(wanted.own_points.precisions, rows);
  const Expr one = constant_like(shared, 1);
  const Expr apart = apply(Function::cell_sqrt, {apply(Function::cell_abs, {one - shared})});
  const Expr keys = read(copy_of(count * apply(Function::cell_floor, {levels * (one - apart)}) +
                                     as_rows(read(upload_vector(backend, numbers)), rows),
                                 Packing::Full));

  std::vector<double> found, covariances;
  Expr ceiling = read(upload_vector(backend, std::vector<double>(rows, 2 * levels * count)));
  for (Index rank = 0; rank < wanted.count; ++rank) {
    const Expr is_lower = apply(Function::cell_less, {keys, as_columns(ceiling, size)});
    ceiling = read(reduce(is_lower * keys, {formulas::kMaximum, true}));
    std::vector<double> chosen = download(ceiling);
    for (double& key : chosen) key = key > 0 ? std::fmod(key, count) : 0;
    const Expr columns = read(upload_vector(backend, chosen));
    const std::vector<double> own =
        download(remap(process, rows, 1, IndexMap::rows(), {0, 1, 0, columns}));
    found.insert(found.end(), chosen.begin(), chosen.end());
    covariances.insert(covariances.end(), own.begin(), own.end());
  }
  found.insert(found.end(), covariances.begin(), covariances.end());
  return found;
}

Block joint_covariance(const Likelihood* model, const Covariance& covariance, const Expr& points,
                       double jitter) {
  Backend& backend = *points->backend;
  const Block x = as_points(points);
  const Block diagonal = copy_of(constant(backend, x.rows(), 1, jitter), Packing::Full);
  Block joint = backend.allocate(x.rows(), x.rows(), Packing::Lower);
  backend.covariance(joint, {covariance, x, x}, diagonal, std::nullopt);
  if (model != nullptr) {
    const Block a = cross_covariance(covariance, points, model->points(), std::nullopt);
    whiten(*model, a);
    backend.multiply({joint, a, a.t(), -1, true});
  }
  return joint;
}

Expr correlate(const Block& joint, const Expr& normals) {
  joint.backend().cholesky(joint);
  log_diagonal_sum(joint);  // a device reports a failure only here
  return multiply(read(joint), normals);
}

std::vector<double> precision_diagonal(Likelihood& model) {
  model.invert();
  return download(row_squares(model.inverse()));
}

}  // namespace gpugp
