#include "gp/exact_posterior.h"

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

Block whiten_cross_covariance(const Likelihood& model, const Covariance& covariance,
                              const Expr& points) {
  Block a = cross_covariance(covariance, points, model.points(), std::nullopt);
  a.backend().solve_right(a, model.lower().t(), Triangle::Upper);
  return a;
}

std::vector<double> row_sums(const Expr& x) {
  return download(read(reduce(x, {formulas::kSum, true})));
}

}  // namespace

Expr solve_data(const Likelihood& model) {
  const Block turned = copy_of(read(model.whitened()), Packing::Full);
  turned.backend().solve_right(turned, model.lower(), Triangle::Lower);
  return read(turned.t());
}

Expr smooth(const Covariance& covariance, const Expr& points, const Block& x, const Expr& weights,
            std::optional<Index> by_input) {
  return multiply(read(cross_covariance(covariance, points, x, by_input)), weights);
}

std::vector<double> explained_variance(const Likelihood& model, const Covariance& covariance,
                                       const Expr& points, Index inputs) {
  const Block a = whiten_cross_covariance(model, covariance, points);
  std::vector<double> result = row_sums(read(a) * read(a));
  if (inputs > 0) a.backend().solve_right(a, model.lower(), Triangle::Lower);
  for (Index input = 0; input < inputs; ++input) {
    const Block slope = cross_covariance(covariance, points, model.points(), input);
    const std::vector<double> column = row_sums(2 * read(a) * read(slope));
    result.insert(result.end(), column.begin(), column.end());
  }
  return result;
}

Block joint_covariance(const Likelihood* model, const Covariance& covariance, const Expr& points,
                       double jitter) {
  Backend& backend = *points->backend;
  const Block x = as_points(points);
  const Block diagonal = copy_of(constant(backend, x.rows(), 1, jitter), Packing::Full);
  Block joint = backend.allocate(x.rows(), x.rows(), Packing::Lower);
  backend.covariance(joint, {covariance, x, x}, diagonal, std::nullopt);
  if (model != nullptr) {
    const Block a = whiten_cross_covariance(*model, covariance, points);
    backend.multiply({joint, a, a.t(), -1, true});
  }
  return joint;
}

Expr correlate(const Block& joint, const Expr& normals) {
  joint.backend().cholesky(joint);
  log_diagonal_sum(joint);  // a device reports a failure only here
  return multiply(read(joint), normals);
}

std::vector<double> precision_diagonal(const Likelihood& model) {
  const Expr u = read(model.points().backend().invert_transposed(model.lower()));
  return row_sums(u * u);
}

}  // namespace gpugp
