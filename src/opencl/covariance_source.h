#ifndef GPUGP_OPENCL_COVARIANCE_SOURCE_H
#define GPUGP_OPENCL_COVARIANCE_SOURCE_H

#include <string>
#include <vector>

#include "core/covariance.h"

namespace gpugp::opencl {

// A macro that gives one of the values for each number from 0.
std::string define_by_leaf(const std::string& name, const std::vector<int>& values);

// The macros that covariance_table.cl describes. They depend on no parameter's value.
std::string covariance_source(const Covariance& covariance);

// The table of parameters that it describes.
std::vector<double> covariance_table(const Covariance& covariance);

}  // namespace gpugp::opencl

#endif
