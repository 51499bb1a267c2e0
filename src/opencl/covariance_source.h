#ifndef GPUGP_OPENCL_COVARIANCE_SOURCE_H
#define GPUGP_OPENCL_COVARIANCE_SOURCE_H

#include <string>
#include <vector>

#include "core/covariance.h"

namespace gpugp::opencl {

// The macros that covariance_table.cl describes. They depend on families and steps alone.
std::string covariance_source(const Covariance& covariance);

// The table of parameters that it describes.
std::vector<double> covariance_table(const Covariance& covariance);

}  // namespace gpugp::opencl

#endif
