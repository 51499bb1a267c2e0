#include <algorithm>

#include "core/evaluate.h"
#include "glue.h"
#include "linalg/algebra.h"
#include "linalg/cholesky_adjoint.h"
#include "linalg/lu.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

namespace {

Expr square_of(SEXP matrix) {
  Expr x = expr_of(matrix);
  require_square(x, "the matrix");
  return x;
}

// The right operand of a product or a solve with `left`.
Expr right_of(const Expr& left, SEXP matrix) {
  Expr x = expr_of(matrix);
  require_shape(x, left->cols, x->cols, "the right operand");
  return x;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_multiply(SEXP a, SEXP b) {
  return guarded([&] {
    const Expr left = expr_of(a);
    return make_handle(multiply(left, right_of(left, b)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_lower_product(SEXP a, SEXP b) {
  return guarded([&] {
    const Expr left = expr_of(a), right = expr_of(b);
    require_shape(right, left->cols, left->rows, "the right operand");
    return make_handle(lower_product(left, right));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_gram(SEXP a) {
  return guarded([&] { return make_handle(gram(expr_of(a))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky(SEXP a, bool upper) {
  return guarded([&] {
    const Expr square = square_of(a);
    return make_handle(upper ? transpose(cholesky(transpose(square))) : cholesky(square));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky_adjoint(SEXP factor, SEXP factor_bar) {
  return guarded([&] {
    const Expr lower = square_of(factor), bar = expr_of(factor_bar);
    require_shape(bar, lower->rows, lower->cols, "the factor's adjoint");
    return make_handle(cholesky_adjoint(with_view(lower, View::Lower), bar));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_adjoint_of_terms(SEXP factor, double scale, Rcpp::NumericMatrix pair) {
  return guarded([&] {
    const Expr lower = with_view(square_of(factor), View::Lower);
    require(lower->rows > 0 && pair.nrow() == lower->rows && pair.ncol() % 2 == 0,
            "the terms must be in pairs, with the factor's rows");
    return make_handle(adjoint_of_terms(lower, scale, from_r(*lower->backend, pair)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_triangular_inverse(SEXP t) {
  return guarded([&] { return make_handle(triangular_inverse(square_of(t))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_cholesky_inverse(SEXP lower) {
  return guarded(
      [&] { return make_handle(gram(transpose(triangular_inverse(square_of(lower))))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_triangular_solve(SEXP t, SEXP x, bool lower, bool turned) {
  return guarded([&] {
    const Expr triangle = turned ? keep_small(transpose(square_of(t))) : square_of(t);
    return make_handle(triangular_solve(triangle, right_of(triangle, x),
                                        lower ? Triangle::Lower : Triangle::Upper));
  });
}

// Without `b`, or with a zero pivot, gives only the pivots and the sign of their order.
// [[Rcpp::export(rng = false)]]
SEXP native_lu(SEXP a, SEXP b, bool estimate_condition) {
  return guarded([&] {
    const Expr square = square_of(a), right = Rf_isNull(b) != FALSE ? nullptr : right_of(square, b);
    const Lu lu(square);
    Rcpp::List result =
        Rcpp::List::create(Named("pivots") = lu.pivots(), Named("sign") = lu.order_sign());
    if (right && std::count(lu.pivots().begin(), lu.pivots().end(), 0.0) == 0) {
      if (estimate_condition && !square->is_empty())
        result["condition"] = lu.reciprocal_condition();
      result["solution"] = Rcpp::RObject(make_handle(lu.solve(right)));
    }
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_replace_cells(SEXP x, SEXP cells) {
  return guarded([&] {
    const Expr target = expr_of(x), table = expr_of(cells);
    require_shape(table, table->rows, 3, "the table of cells");
    require(are_below(slice(table, 0, 0, table->rows, 1), target->rows) &&
                are_below(slice(table, 0, 1, table->rows, 1), target->cols),
            "the cells must lie inside the matrix");
    return make_handle(replace_cells(target, table));
  });
}
