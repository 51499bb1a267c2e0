#include "gp/covariance.h"

#include "core/evaluate.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

// Null for NULL.
Expr second_points(SEXP x2, const Expr& x) {
  if (Rf_isNull(x2) != FALSE) return nullptr;
  Expr other = expr_of(x2);
  require_same_backend(*x->backend, *other->backend);
  require_shape(other, other->rows, x->cols, "the second set of points");
  return other;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_covariance(SEXP covariance, SEXP x, SEXP x2) {
  return guarded([&] {
    const Expr points = expr_of(x), other = second_points(x2, points);
    return make_handle(covariance_matrix(covariance_of(covariance, points->cols), points, other));
  });
}

// A list of the `sums` and, with `by_points`, the handles of the derivatives by `x` and any `x2`.
// [[Rcpp::export(rng = false)]]
SEXP native_covariance_adjoint(SEXP covariance, SEXP x, SEXP x2, SEXP bar, bool by_points) {
  return guarded([&] {
    const Expr points = expr_of(x), other = second_points(x2, points), weights = expr_of(bar);
    require_shape(weights, points->rows, (other ? other : points)->rows,
                  "the covariance's adjoint");
    const Covariance described = covariance_of(covariance, points->cols);
    CovarianceAdjoint adjoint(described, as_points(points), by_points,
                              other ? std::optional(as_points(other)) : std::nullopt);
    adjoint.add_whole(weights);
    const Rcpp::RObject by_x = by_points ? make_handle(adjoint.by_x()) : R_NilValue;
    const Rcpp::RObject by_x2 = by_points && other ? make_handle(adjoint.by_x2()) : R_NilValue;
    return Rcpp::List::create(Rcpp::Named("sums") = adjoint.sums(), Rcpp::Named("x") = by_x,
                              Rcpp::Named("x2") = by_x2);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_covariance_tangents(SEXP covariance, Rcpp::NumericMatrix points,
                                Rcpp::NumericMatrix vector, SEXP place) {
  return guarded([&] {
    Backend& backend = backend_at(place);
    const Expr x = from_r(backend, points), v = from_r(backend, vector);
    require_shape(v, x->rows, 1, "the vector");
    return download(read(covariance_tangents(covariance_of(covariance, x->cols), as_points(x), v)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_point_variance(SEXP covariance, Rcpp::NumericMatrix points, bool slopes) {
  return guarded([&] {
    const Covariance described = covariance_of(covariance, whole(points).ncol());
    Rcpp::NumericVector value(points.nrow());
    Rcpp::NumericMatrix slope(points.nrow(), slopes ? points.ncol() : 0);
    point_variance(described, points.begin(), points.nrow(), value.begin(),
                   slopes ? slope.begin() : nullptr);
    return Rcpp::List::create(Rcpp::Named("value") = value, Rcpp::Named("slope") = slope);
  });
}
