#ifndef GPUGP_OPENCL_EXPRESSION_SOURCE_H
#define GPUGP_OPENCL_EXPRESSION_SOURCE_H

#include <string>

#include "core/program.h"

namespace gpugp::opencl {

// The macros that evaluate.cl needs for this program. They hold no number and no text of the
// user's, so they also identify the expression's form.
std::string expression_source(const Program& program, const Fold* fold);

}  // namespace gpugp::opencl

#endif
