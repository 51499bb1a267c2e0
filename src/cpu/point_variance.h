#ifndef GPUGP_CPU_POINT_VARIANCE_H
#define GPUGP_CPU_POINT_VARIANCE_H

#include "core/covariance.h"

namespace gpugp::cpu {

// The variance at each of `count` column-major points. Unless `slopes` is null, adds to it the
// variance's derivatives, which have the shape of the points.
void point_variance(const Covariance& covariance, double* points, Index count, double* values,
                    double* slopes);

}  // namespace gpugp::cpu

#endif
