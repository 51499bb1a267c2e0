#include "core/evaluate.h"
#include "glue.h"
#include "linalg/eigen.h"
#include "linalg/qr.h"
#include "linalg/svd.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

namespace {

// The iterations and sorts rely on finite cells.
Expr decomposable(SEXP matrix) {
  Expr x = expr_of(matrix);
  require(!x->is_empty() && is_finite(x), "a matrix to decompose must have cells, all finite");
  return x;
}

Rcpp::RObject handle_or_null(const Expr& x) { return x ? make_handle(x) : R_NilValue; }

Reflections reflections_of(SEXP compact, const Rcpp::NumericVector& leads) {
  const Expr cells = expr_of(compact);
  require(leads.size() == std::min(cells->rows, cells->cols),
          "a QR decomposition must have a `qraux` for each reflection");
  return Householder{cells, upload(*cells->backend, leads.begin(), leads.size(), 1)}.q();
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_eigen(SEXP x, bool with_vectors) {
  return guarded([&] {
    const Expr a = decomposable(x);
    require_square(a, "the matrix");
    const Spectrum spectrum = symmetric_eigen(a, with_vectors);
    return Rcpp::List::create(Named("values") = spectrum.values,
                              Named("vectors") = handle_or_null(spectrum.vectors));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_svd(SEXP x, int left_columns, int right_columns) {
  return guarded([&] {
    const Expr a = decomposable(x);
    require(left_columns >= 0 && left_columns <= a->rows && right_columns >= 0 &&
                right_columns <= a->cols,
            "there must be no more singular vectors than their length");
    const Svd svd = singular_decomposition(a, left_columns, right_columns);
    return Rcpp::List::create(Named("d") = svd.values, Named("u") = handle_or_null(svd.left),
                              Named("v") = handle_or_null(svd.right));
  });
}

// `pivot` counts from 0.
// [[Rcpp::export(rng = false)]]
SEXP native_qr(SEXP x, double tolerance) {
  return guarded([&] {
    const Qr qr = pivoted_qr(decomposable(x), tolerance);
    return Rcpp::List::create(Named("qr") = handle_or_null(qr.factors.compact),
                              Named("rank") = static_cast<int>(qr.rank),
                              Named("qraux") = download(qr.factors.leads),
                              Named("pivot") = std::vector<int>(qr.pivot.begin(), qr.pivot.end()));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_qr_times(SEXP compact, Rcpp::NumericVector leads, SEXP y, bool transposed) {
  return guarded([&] {
    const Reflections q = reflections_of(compact, leads);
    const Expr right = expr_of(y);
    require_shape(right, q.vectors->rows, right->cols, "the right operand");
    return make_handle(q.times(right, transposed));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_qr_columns(SEXP compact, Rcpp::NumericVector leads, int count) {
  return guarded([&] {
    const Reflections q = reflections_of(compact, leads);
    require(count >= 0 && count <= q.vectors->rows, "Q must have no more columns than rows");
    return make_handle(q.columns(count));
  });
}
