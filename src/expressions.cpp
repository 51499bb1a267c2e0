#include <algorithm>
#include <array>
#include <climits>

#include "core/evaluate.h"
#include "core/host.h"
#include "core/recycling.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;

namespace {

Expr shortened(const Expr& x) {
  const Recycling recycling;
  return keep_small(x);
}

SEXP pending(const Expr& x) { return make_handle(shortened(x)); }

void require_size(int rows, int cols) {
  require(rows >= 0 && cols >= 0, "dimensions must not be negative");
}

View view_of(int view, Index rows, Index cols) {
  require(view == 0 || (view > 0 && view <= static_cast<int>(View::Symmetric) && rows == cols),
          "a view must be known, and unless full, that of a square matrix");
  return static_cast<View>(view);
}

// Whether the map, before any table, takes every cell of a matrix to an index below `end`.
bool stays_below(const IndexMap& map, Index rows, Index cols, Index end) {
  if (rows == 0 || cols == 0) return true;
  const Index down = map.per_row * (rows - 1), across = map.per_col * (cols - 1);
  return map.offset + std::min<Index>(down, 0) + std::min<Index>(across, 0) >= 0 &&
         map.offset + std::max<Index>(down, 0) + std::max<Index>(across, 0) < end;
}

// From list(c(offset, per_row, per_col), table or NULL), for a result of the given size.
IndexMap map_of(const Rcpp::List& parts, const Backend& backend, Index rows, Index cols) {
  require(parts.size() == 2, "an index map must have two parts");
  const Rcpp::NumericVector line = parts[0];
  const auto is_index = [](double number) { return std::abs(number) <= INT_MAX; };
  require(line.size() == 3 && std::all_of(line.begin(), line.end(), is_index),
          "an index map must have three whole numbers");
  SEXP table = parts[1];
  IndexMap map{static_cast<Index>(line[0]), static_cast<Index>(line[1]),
               static_cast<Index>(line[2]), Rf_isNull(table) != FALSE ? nullptr : expr_of(table)};
  if (!map.table) return map;
  require_same_backend(backend, *map.table->backend);
  require(map.table->cols == 1 && stays_below(map, rows, cols, map.table->rows),
          "an index map must stay inside its table");
  return map;
}

// The same, where every index must be below `end`.
IndexMap map_into(Index end, const Rcpp::List& parts, const Backend& backend, Index rows,
                  Index cols) {
  IndexMap map = map_of(parts, backend, rows, cols);
  require(map.table ? are_below(map.table, end) : stays_below(map, rows, cols, end),
          "subscripts must lie inside the matrix");
  return map;
}

bool is_plain_number(SEXP x) {
  return Rf_isNumeric(x) != FALSE && XLENGTH(x) == 1 && Rf_isObject(x) == FALSE &&
         Rf_isArray(x) == FALSE;
}

SEXP position_of(const std::optional<Cell>& cell) {
  if (!cell) return R_NilValue;
  return Rcpp::IntegerVector{static_cast<int>(cell->row) + 1, static_cast<int>(cell->col) + 1};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_upload(Rcpp::NumericVector cells, int rows, int cols, int view, SEXP place) {
  return guarded([&] {
    require_size(rows, cols);
    if (cells.size() != Index{rows} * cols) throw BadArgument("the cells do not fill the matrix.");
    return make_handle(
        upload(backend_at(place), cells.begin(), rows, cols, view_of(view, rows, cols)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_download(SEXP x) {
  return guarded([&] { return downloaded(expr_of(x)); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_diagonal(SEXP x) {
  return guarded([&] { return downloaded(keep_small(diagonal_of(expr_of(x)))); });
}

// Gives rows, columns and view, and then the place as backend_at() takes it.
// [[Rcpp::export(rng = false)]]
SEXP native_describe(SEXP x) {
  return guarded([&] {
    const Expr node = expr_of(x);
    const std::string id = node->backend->id();
    const std::array fields{static_cast<int>(node->rows), static_cast<int>(node->cols),
                            static_cast<int>(node->view),
                            id == "cpu" ? 0 : std::stoi(id.substr(id.find(':') + 1)),
                            static_cast<int>(node->backend->precision() == Precision::Single)};
    SEXP result = Rf_allocVector(INTSXP, fields.size());
    std::copy(fields.begin(), fields.end(), INTEGER(result));
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_device_of(SEXP x) {
  return guarded([&] { return expr_of(x)->backend->id(); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_constant(double value, int rows, int cols, SEXP place) {
  return guarded([&] {
    require_size(rows, cols);
    return make_handle(constant(backend_at(place), rows, cols, value));
  });
}

// Gives a whole gpu_matrix, with the first labels among the operands. Gives NULL unless each
// operand is a plain number or a gpu_matrix, and those have one shape.
// [[Rcpp::export(rng = false)]]
SEXP native_apply(const std::string& name, SEXP operands, bool is_logical, SEXP blank) {
  return guarded([&] {
    require(TYPEOF(operands) == VECSXP && XLENGTH(operands) <= 3,
            "a function of cells must have at most three operands");
    std::vector<Expr> inputs(XLENGTH(operands));
    Expr shape;
    SEXP labels = R_NilValue;
    for (R_xlen_t k = 0; k < XLENGTH(operands); ++k) {
      SEXP operand = VECTOR_ELT(operands, k);
      if (is_plain_number(operand)) continue;
      if (Rf_inherits(operand, "gpu_matrix") == FALSE) return R_NilValue;
      inputs[k] = expr_of(operand);
      if (!shape) shape = inputs[k];
      if (Rf_xlength(labels) == 0) labels = labels_of(operand);
      if (inputs[k]->rows != shape->rows || inputs[k]->cols != shape->cols) return R_NilValue;
    }
    require(shape != nullptr, "a function of cells must have a matrix among its operands");
    for (R_xlen_t k = 0; k < XLENGTH(operands); ++k) {
      if (!inputs[k]) inputs[k] = constant_like(shape, Rf_asReal(VECTOR_ELT(operands, k)));
    }
    const Expr result = apply(function_named(name), std::move(inputs));
    return make_matrix(blank, pending(result), labels, is_logical);
  });
}

// The result has its own handle even where it has the same node, so freeing one spares the other.
// [[Rcpp::export(rng = false)]]
SEXP native_with_view(SEXP x, int view) {
  return guarded([&] {
    const Expr node = expr_of(x);
    return pending(with_view(node, view_of(view, node->rows, node->cols)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_transpose(SEXP x) {
  return guarded([&] { return pending(transpose(expr_of(x))); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_remap(SEXP x, int rows, int cols, Rcpp::List row_map, Rcpp::List col_map) {
  return guarded([&] {
    require_size(rows, cols);
    const Expr source = expr_of(x);
    return pending(remap(source, rows, cols,
                         map_into(source->rows, row_map, *source->backend, rows, cols),
                         map_into(source->cols, col_map, *source->backend, rows, cols)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_recycle(SEXP x, int rows, int cols) {
  return guarded([&] {
    require_size(rows, cols);
    const Expr source = expr_of(x);
    require(!source->is_empty() || rows == 0 || cols == 0, "there must be cells to repeat");
    return pending(recycle(source, rows, cols));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_overlay(SEXP base, SEXP top, Rcpp::List row_map, Rcpp::List col_map) {
  return guarded([&] {
    const Expr under = expr_of(base);
    const auto map = [&](const Rcpp::List& parts) {
      return map_of(parts, *under->backend, under->rows, under->cols);
    };
    return pending(overlay(under, expr_of(top), map(row_map), map(col_map)));
  });
}

// No view rules out a diagonal cell, so the result keeps that of x.
// [[Rcpp::export(rng = false)]]
SEXP native_with_diagonal(SEXP x, SEXP column) {
  return guarded([&] {
    const Expr under = expr_of(x), top = expr_of(column);
    require_shape(top, std::min(under->rows, under->cols), 1, "a diagonal");
    const Expr result = overlay(under, top, IndexMap::rows(), {0, 1, -1});
    if (under->view == View::Full) return pending(result);
    return pending(with_view(shortened(result), under->view));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_reduce(SEXP x, int reduction, bool by_row) {
  return guarded([&] {
    require(reduction >= 0 && reduction <= formulas::kMaximum, "a reduction must be known");
    return downloaded(read(reduce(expr_of(x), {static_cast<Reduction>(reduction), by_row})));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_materialise(SEXP x) {
  return guarded([&] {
    const Expr node = expr_of(x);
    const Recycling recycling;
    materialise(node);
  });
}

// Gives the first failing row and column, or NULL. A pending x is computed by the same kernel.
// [[Rcpp::export(rng = false)]]
SEXP native_check(SEXP x, SEXP ok) {
  return guarded([&] {
    if (Rf_isNull(x) != FALSE) return position_of(first_failure(expr_of(ok)));
    const Expr value = expr_of(x), test = expr_of(ok);
    require_same_backend(*value->backend, *test->backend);
    require_shape(test, value->rows, value->cols, "the test of a matrix");
    return position_of(materialise_and_check(value, test));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_known_finite(SEXP x) {
  return guarded([&] { return expr_of(x)->known_finite; });
}
