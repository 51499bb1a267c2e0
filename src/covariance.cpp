#include "gp/covariance.h"

#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

// From the list that describe_covariance() in R/cov-plan.R makes.
Covariance glue::covariance_of(SEXP description, Index inputs) {
  const Rcpp::List parts(description);
  const Rcpp::IntegerVector family = parts["family"], entries = parts["entries"];
  const Rcpp::IntegerVector column = parts["column"], steps = parts["steps"];
  const Rcpp::NumericVector variance = parts["variance"], shape = parts["shape"];
  const Rcpp::NumericVector inverse = parts["inverse_lengthscale"], centre = parts["centre"];
  const R_xlen_t leaves = family.size();
  require(leaves > 0 && entries.size() == leaves && variance.size() == leaves &&
              shape.size() == leaves && steps.size() == 3 * (leaves - 1) &&
              inverse.size() == column.size() && centre.size() == column.size(),
          "the parts of a covariance must agree in length");
  Covariance covariance;
  int first = 0;
  for (int leaf = 0; leaf < leaves; first += entries[leaf++]) {
    require(family[leaf] >= 0 && family[leaf] <= formulas::kLinear,
            "a covariance must be of a known family");
    require(entries[leaf] > 0 && entries[leaf] <= column.size() - first,
            "each part of a covariance must have its columns");
    const double value = shape[leaf];
    covariance.leaves.push_back({static_cast<formulas::Family>(family[leaf]),
                                 variance[leaf],
                                 {value, std::lgamma(value), formulas::digamma_of(value)},
                                 first,
                                 entries[leaf]});
  }
  require(first == column.size(), "each column of a covariance must belong to one of its parts");
  for (R_xlen_t entry = 0; entry < column.size(); ++entry) {
    require(column[entry] >= 0 && column[entry] < inputs,
            "a covariance's columns must be among those of the points");
    covariance.entries.push_back({column[entry], {inverse[entry], centre[entry]}});
  }
  for (R_xlen_t at = 0; at < steps.size(); at += 3) {
    const auto is_known = [&](int value) { return value >= 0 && value < leaves + at / 3; };
    require(is_known(steps[at + 1]) && is_known(steps[at + 2]),
            "a sum or product of covariances must follow its parts");
    covariance.steps.push_back({steps[at] != 0, steps[at + 1], steps[at + 2]});
  }
  return covariance;
}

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

// [[Rcpp::export(rng = false)]]
SEXP native_covariance_adjoint(SEXP covariance, SEXP x, SEXP x2, SEXP bar) {
  return guarded([&] {
    const Expr points = expr_of(x), other = second_points(x2, points), weights = expr_of(bar);
    const Block first = as_points(points), second = other ? as_points(other) : first;
    require_shape(weights, first.rows(), second.rows(), "the covariance's adjoint");
    return covariance_adjoint({covariance_of(covariance, points->cols), first, second}, weights,
                              !other);
  });
}
