#include "gp/algebra.h"

#include <algorithm>

#include "glue.h"
#include "gp/adjoints.h"
#include "gp/lu.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

// [[Rcpp::export(rng = false)]]
SEXP native_multiply(SEXP a, SEXP b) {
  return guarded([&] { return make_handle(multiply(expr_of(a), expr_of(b))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_gram(SEXP a) {
  return guarded([&] { return make_handle(gram(expr_of(a))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky(SEXP a) {
  return guarded([&] { return make_handle(cholesky(expr_of(a))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky_adjoint(SEXP factor, SEXP factor_bar) {
  return guarded(
      [&] { return make_handle(cholesky_adjoint(expr_of(factor), expr_of(factor_bar))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_triangular_inverse(SEXP t) {
  return guarded([&] { return make_handle(triangular_inverse(expr_of(t))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky_inverse(SEXP lower) {
  return guarded([&] { return make_handle(gram(transpose(triangular_inverse(expr_of(lower))))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_triangular_solve(SEXP t, SEXP x, bool lower) {
  return guarded([&] {
    return make_handle(
        triangular_solve(expr_of(t), expr_of(x), lower ? Triangle::Lower : Triangle::Upper));
  });
}

// Without `b`, or with a zero pivot, gives only the pivots and the sign of their order.
// [[Rcpp::export(rng = false)]]
SEXP native_lu(SEXP a, SEXP b, bool estimate_condition) {
  return guarded([&] {
    const Lu lu(expr_of(a));
    Rcpp::List result =
        Rcpp::List::create(Named("pivots") = lu.pivots(), Named("sign") = lu.order_sign());
    if (Rf_isNull(b) == FALSE && std::count(lu.pivots().begin(), lu.pivots().end(), 0.0) == 0) {
      if (estimate_condition) result["condition"] = lu.reciprocal_condition();
      result["solution"] = Rcpp::RObject(make_handle(lu.solve(expr_of(b))));
    }
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_replace_cells(SEXP x, SEXP cells) {
  return guarded([&] { return make_handle(replace_cells(expr_of(x), expr_of(cells))); });
}
