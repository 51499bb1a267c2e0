// Rcpp includes this in RcppExports.cpp, whose wrappers convert their arguments before guarded()
// is reached. Enclosing each wrapper makes a failed conversion a classed error too.
#ifndef GPUGP_TYPES_H
#define GPUGP_TYPES_H

#include <RcppEigen.h>

#include <functional>

namespace gpugp::glue {
SEXP enter(const std::function<SEXP()>& wrapper);
}

#undef BEGIN_RCPP
#undef END_RCPP
#define BEGIN_RCPP return gpugp::glue::enter([&]() -> SEXP {
#define END_RCPP     \
  return R_NilValue; \
  });

#endif
