#ifndef GPUGP_POINT_LIST_H
#define GPUGP_POINT_LIST_H

#include "glue.h"
#include "spatial/point_tree.h"

namespace gpugp::glue {

// From the list that metric_space() in R/vecchia-metric.R makes, which must outlive it.
spatial::PointList list_in(const Rcpp::List& space);

}  // namespace gpugp::glue

#endif
