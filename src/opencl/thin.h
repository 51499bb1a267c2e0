// The host's side of inst/kernels/linalg/thin.cl.
#ifndef GPUGP_OPENCL_THIN_H
#define GPUGP_OPENCL_THIN_H

#include "opencl/opencl_backend.h"

namespace gpugp::opencl {

// The columns of the kernel that takes so many, or 0 if they are too many to count as thin.
inline Index thin_columns(const OpenClBackend& backend, Index columns) {
  for (const Index width : {1, 4, backend.limits().side}) {
    if (columns <= width) return width;
  }
  return 0;
}

inline Index thin_step(const OpenClBackend& backend) { return backend.block_size() / 2; }

}  // namespace gpugp::opencl

#endif
