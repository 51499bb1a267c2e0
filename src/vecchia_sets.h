#ifndef GPUGP_VECCHIA_SETS_H
#define GPUGP_VECCHIA_SETS_H

#include "core/vecchia.h"
#include "glue.h"

namespace gpugp::glue {

// Records and sets come one to a column, and members count from 0.
Neighbourhoods sets_of(const Rcpp::NumericMatrix& records, int inputs,
                       const Rcpp::IntegerMatrix& members);

}  // namespace gpugp::glue

#endif
