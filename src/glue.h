// Conversions between R and the core, shared by the files in this folder.
#ifndef GPUGP_GLUE_H
#define GPUGP_GLUE_H

#include <Rcpp/Lightest>
#include <any>
#include <memory>
#include <string>

#include "core/error.h"
#include "core/expression.h"
#include "core/parallel.h"

namespace gpugp::glue {

// A function of the package's own R code.
Rcpp::Function r_function(const char* name);

// What stop_native() in R/conditions.R needs to know of an exception.
struct Failure {
  std::string kind, message;
};
Failure failure_of(const std::exception& error);
SEXP raise(const Failure& failure);

// Runs the body, and raises its exceptions in R as classed conditions.
template <class Body>
SEXP guarded(Body body) {
  Failure failure;
  try {
    const ThreadScope threads;
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return R_NilValue;
    } else {
      return Rcpp::wrap(body());
    }
  } catch (const std::exception& error) {
    failure = failure_of(error);
  }
  return raise(failure);
}

// The R code checks what users give. These catch what a damaged object lets through.
void require(bool holds, const char* what_must_hold);
void require_shape(const Expr& x, Index rows, Index cols, const char* name);
void require_square(const Expr& x, const char* name);

// An R matrix, copied to a device.
Expr from_r(Backend& backend, const Rcpp::NumericMatrix& x);

// The way back, as a plain vector.
SEXP downloaded(const Expr& x);

// The cells of a list's element, which must be `count` doubles.
const double* numbers_in(const Rcpp::List& list, const char* name, Index count);

// Throws unless the matrix has as many cells as its dimensions say.
template <class Matrix>
const Matrix& whole(const Matrix& x) {
  require(x.nrow() >= 0 && x.ncol() >= 0 && x.size() == Index{x.nrow()} * x.ncol(),
          "a matrix's cells must fill its dimensions");
  return x;
}

// Throws unless both have these rows, and as many columns as each other.
void require_pair(const Rcpp::NumericMatrix& left, const Rcpp::NumericMatrix& right, Index rows);

// From R's order of `size` things to one that counts from 0.
std::vector<int> permutation_of(const Rcpp::IntegerVector& order, Index size);

// Whether each of `indices` is from 0 to below `end`. This waits for the device.
bool are_below(const Expr& indices, Index end);

// `place` is c(device, single), where device 0 is the CPU.
Backend& backend_at(SEXP place);

// An external pointer that shares an object until it is collected or released.
SEXP own(std::any shared_object);
template <class T>
SEXP make_owner(std::shared_ptr<T> object) {
  return own(std::move(object));
}

// Null once released, or after being saved. Throws for another package's pointer.
const std::any* held_by(SEXP owner);

// The same, and throws for an owner of another type.
template <class T>
std::shared_ptr<T> owned_by(SEXP owner) {
  const std::any* held = held_by(owner);
  if (held == nullptr) return nullptr;
  const auto* object = std::any_cast<std::shared_ptr<T>>(held);
  require(object != nullptr, "an external pointer must be of the kind expected");
  return *object;
}

void release(SEXP owner);
void release_everything();

// From a gpu_matrix, and to the handle of a new one.
Expr expr_of(SEXP matrix);
SEXP make_handle(const Expr& x);

// A gpu_matrix: a copy of the `blank` one, with these slots. `labels` may be NULL.
SEXP make_matrix(SEXP blank, SEXP handle, SEXP labels, bool is_logical);
SEXP labels_of(SEXP matrix);

// For points with `inputs` columns.
Covariance covariance_of(SEXP description, Index inputs);

// The same, where each parameter has `count` sets of values, one after another.
std::vector<Covariance> covariances_of(SEXP description, Index inputs, Index count);

}  // namespace gpugp::glue

#endif
