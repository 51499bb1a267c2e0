#ifndef GPUGP_CPU_PRODUCT_CHOICE_H
#define GPUGP_CPU_PRODUCT_CHOICE_H

#include "cpu/vector_kernels.h"

namespace gpugp::cpu {

// The kernels to multiply and solve with, or null for R's BLAS. GPUGP_CPU_PRODUCT may say which.
const VectorKernels* chosen_kernels();

}  // namespace gpugp::cpu

#endif
