#include <algorithm>

#include "core/evaluate.h"
#include "core/host.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

SEXP pending(const Expr& x) { return make_handle(keep_small(x)); }

// From list(c(offset, per_row, per_col), table or NULL).
IndexMap map_of(const Rcpp::List& map) {
  const Rcpp::NumericVector line = map[0];
  SEXP table = map[1];
  return {static_cast<Index>(line[0]), static_cast<Index>(line[1]), static_cast<Index>(line[2]),
          Rf_isNull(table) != FALSE ? nullptr : expr_of(table)};
}

SEXP to_r(const Expr& x) {
  const double bytes = cells(x->rows, x->cols) * sizeof(double);
  if (bytes > host::physical_memory()) {
    throw OutOfMemory(bytes, host::physical_memory(), "Take part of the matrix with `[` first.");
  }
  // R's own error would skip this function's destructors.
  const Rcpp::Shield<SEXP> result(
      Rcpp::unwindProtect([&] { return Rf_allocVector(REALSXP, x->rows * x->cols); }));
  download(x, REAL(result));
  return result;
}

SEXP position_of(const std::optional<Cell>& cell) {
  if (!cell) return R_NilValue;
  return Rcpp::IntegerVector{static_cast<int>(cell->row) + 1, static_cast<int>(cell->col) + 1};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_upload(Rcpp::NumericVector cells, int rows, int cols, int view, SEXP place) {
  return guarded([&] {
    if (cells.size() != Index{rows} * cols) throw BadArgument("the cells do not fill the matrix.");
    return make_handle(
        upload(backend_at(place), cells.begin(), rows, cols, static_cast<View>(view)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_download(SEXP x) {
  return guarded([&] { return to_r(expr_of(x)); });
}

// Gives rows, columns, view, whether in single precision, and whether pending.
// [[Rcpp::export(rng = false)]]
SEXP native_describe(SEXP x) {
  return guarded([&] {
    const Expr node = expr_of(x);
    return Rcpp::IntegerVector{static_cast<int>(node->rows), static_cast<int>(node->cols),
                               static_cast<int>(node->view),
                               static_cast<int>(node->backend->precision() == Precision::Single),
                               static_cast<int>(node->kind != Node::Kind::Stored)};
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_device_of(SEXP x) {
  return guarded([&] { return expr_of(x)->backend->id(); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_constant(double value, int rows, int cols, SEXP place) {
  return guarded([&] { return make_handle(constant(backend_at(place), rows, cols, value)); });
}

// Each operand is a gpu_matrix of the result's shape, or a number.
// [[Rcpp::export(rng = false)]]
SEXP native_apply(const std::string& name, Rcpp::List operands) {
  return guarded([&] {
    const auto is_matrix = [](SEXP operand) { return TYPEOF(operand) == S4SXP; };
    const Expr shape = expr_of(*std::find_if(operands.begin(), operands.end(), is_matrix));
    std::vector<Expr> inputs;
    for (SEXP operand : operands) {
      inputs.push_back(is_matrix(operand) ? expr_of(operand)
                                          : constant_like(shape, Rf_asReal(operand)));
    }
    return pending(apply(function_named(name), std::move(inputs)));
  });
}

// The result has its own handle even where it has the same node, so freeing one spares the other.
// [[Rcpp::export(rng = false)]]
SEXP native_with_view(SEXP x, int view) {
  return guarded([&] { return pending(with_view(expr_of(x), static_cast<View>(view))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_transpose(SEXP x) {
  return guarded([&] { return pending(transpose(expr_of(x))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_remap(SEXP x, int rows, int cols, Rcpp::List row_map, Rcpp::List col_map) {
  return guarded(
      [&] { return pending(remap(expr_of(x), rows, cols, map_of(row_map), map_of(col_map))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_recycle(SEXP x, int rows, int cols) {
  return guarded([&] { return pending(recycle(expr_of(x), rows, cols)); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_overlay(SEXP base, SEXP top, Rcpp::List row_map, Rcpp::List col_map) {
  return guarded([&] {
    return pending(overlay(expr_of(base), expr_of(top), map_of(row_map), map_of(col_map)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_reduce(SEXP x, int reduction, bool by_row) {
  return guarded([&] {
    return to_r(read(reduce(expr_of(x), {static_cast<Reduction>(reduction), by_row})));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_materialise(SEXP x) {
  return guarded([&] { materialise(expr_of(x)); });
}

// Gives the first failing row and column, or NULL. A pending x is computed by the same kernel.
// [[Rcpp::export(rng = false)]]
SEXP native_check(SEXP x, SEXP ok) {
  return guarded([&] {
    if (Rf_isNull(x) != FALSE) return position_of(first_failure(expr_of(ok)));
    return position_of(materialise_and_check(expr_of(x), expr_of(ok)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_known_finite(SEXP x) {
  return guarded([&] { return expr_of(x)->known_finite; });
}
