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

// The files that a kernel needs before its own, and then `more`.
std::vector<const char*> covariance_files(const Covariance& covariance,
                                          std::initializer_list<const char*> more);

// A table's place is a multiple of this, so that single precision can hold the multiplier.
constexpr Index kTableStep = 4096;

// The table of parameters that it describes, given the places of the tables between levels.
std::vector<double> covariance_table(const Covariance& covariance,
                                     const std::vector<Index>& places = {});
Index covariance_table_size(const Covariance& covariance);

}  // namespace gpugp::opencl

#endif
