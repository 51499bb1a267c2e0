// Conversions between R and the core, shared by the files in this folder.
#ifndef GPUGP_GLUE_H
#define GPUGP_GLUE_H

#include <Rcpp/Lightest>
#include <memory>
#include <string>

#include "core/error.h"
#include "core/expression.h"

namespace gpugp::glue {

// A function of the package's own R code.
Rcpp::Function r_function(const char* name);

// Runs the body, and raises the core's errors in R as classed conditions.
template <class Body>
SEXP guarded(Body body) {
  std::string kind, message;
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return R_NilValue;
    } else {
      return Rcpp::wrap(body());
    }
  } catch (const Error& error) {
    kind = error.kind();
    message = error.what();
  } catch (const std::bad_alloc&) {
    kind = "out_of_memory";
    message = "the host ran out of memory.";
  }
  return r_function("stop_native")(kind, message);
}

// `place` is c(device, single), where device 0 is the CPU.
Backend& backend_at(SEXP place);

// An external pointer that shares an object until it is collected or released.
SEXP make_owner(std::shared_ptr<void> object);
std::shared_ptr<void> owned_by(SEXP owner);  // null once released, or after being saved
void release(SEXP owner);
void release_everything();

// From a gpu_matrix, and to the handle of a new one.
Expr expr_of(SEXP matrix);
SEXP make_handle(const Expr& x);

Covariance covariance_of(SEXP description);

}  // namespace gpugp::glue

#endif
