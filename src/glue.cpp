#include "glue.h"

#include <algorithm>
#include <functional>

#include "core/evaluate.h"
#include "core/host.h"

namespace gpugp::glue {
namespace {

template <class... Kinds>
bool is_one_of(const std::exception& error) {
  return (... || (dynamic_cast<const Kinds*>(&error) != nullptr));
}

std::string damaged(const std::string& cause) {
  return cause + ". An object may be damaged: make it again.";
}

}  // namespace

Failure failure_of(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return {ours->kind(), ours->what()};
  if (is_one_of<std::bad_alloc, std::length_error>(error)) {
    return {"out_of_memory", "the host ran out of memory."};
  }
  std::string cause = error.what();
  if (!cause.empty() && cause.back() == '.') cause.pop_back();
  if (is_one_of<Rcpp::not_compatible, Rcpp::not_a_matrix, Rcpp::index_out_of_bounds>(error)) {
    return {"bad_argument", damaged("a value has the wrong form (" + cause + ")")};
  }
  return {"internal_error", "the compiled code failed (" + cause + "). Please report this."};
}

SEXP raise(const Failure& failure) {
  return r_function("stop_native")(failure.kind, failure.message);
}

// Declared in gpugp_types.h.
SEXP enter(const std::function<SEXP()>& wrapper) {
  BEGIN_RCPP
  return guarded(wrapper);
  END_RCPP
}

void require(bool holds, const char* what_must_hold) {
  if (!holds) throw BadArgument(damaged(what_must_hold));
}

void require_shape(const Expr& x, Index rows, Index cols, const char* name) {
  if (x->rows == rows && x->cols == cols) return;
  const auto shape = [](Index down, Index across) {
    return std::to_string(down) + " x " + std::to_string(across);
  };
  throw BadArgument(damaged(std::string(name) + " must be " + shape(rows, cols) + ", not " +
                            shape(x->rows, x->cols)));
}

void require_square(const Expr& x, const char* name) { require_shape(x, x->rows, x->rows, name); }

Expr from_r(Backend& backend, const Rcpp::NumericMatrix& x) {
  return upload(backend, whole(x).begin(), x.nrow(), x.ncol());
}

void require_pair(const Rcpp::NumericMatrix& left, const Rcpp::NumericMatrix& right, Index rows) {
  require(whole(left).nrow() == rows && whole(right).nrow() == rows && left.ncol() == right.ncol(),
          "columns must have a row for each point");
}

std::vector<int> permutation_of(const Rcpp::IntegerVector& order, Index size) {
  require(order.size() == size, "an order must name every row");
  std::vector<int> from_zero(order.begin(), order.end());
  std::vector<bool> is_named(from_zero.size());
  for (int& row : from_zero) {
    require(row >= 1 && row <= size && !is_named[row - 1], "an order must name every row once");
    is_named[--row] = true;
  }
  return from_zero;
}

bool are_below(const Expr& indices, Index end) {
  const std::vector<double> values = download(indices);
  return std::all_of(values.begin(), values.end(),
                     [&](double index) { return index >= 0 && index < static_cast<double>(end); });
}

const double* numbers_in(const Rcpp::List& list, const char* name, Index count) {
  SEXP field = list[name];
  require(TYPEOF(field) == REALSXP && Rf_xlength(field) == count,
          "each row or bundle must have its numbers");
  return REAL(field);
}

SEXP downloaded(const Expr& x) {
  const double bytes = cells(x->rows, x->cols) * sizeof(double);
  if (bytes > host::physical_memory()) {
    throw OutOfMemory(bytes, host::physical_memory(), "Take part of the matrix with `[` first.");
  }
  // R's own error would skip this function's destructors.
  // Whatever unwindProtect() returns counts as shared, and setting its dim would copy it.
  SEXP fresh = R_NilValue;
  Rcpp::unwindProtect([&] {
    fresh = Rf_allocVector(REALSXP, x->rows * x->cols);
    return R_NilValue;
  });
  const Rcpp::Shield<SEXP> result(fresh);
  download(x, REAL(result));
  return result;
}

}  // namespace gpugp::glue
