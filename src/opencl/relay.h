// The host's side of inst/kernels/core/relay.cl.
#ifndef GPUGP_OPENCL_RELAY_H
#define GPUGP_OPENCL_RELAY_H

#include <functional>
#include <vector>

#include "opencl/launch.h"

namespace gpugp::opencl {

// A buffer with every 32 bits set to `pattern`.
Pool::Buffer take_filled(OpenClBackend& backend, Index bytes, cl_int pattern);

// A kernel whose first two arguments are the relay's. `add_arguments` gives it the others.
struct StagedKernel {
  const char* name;
  std::vector<const char*> files;
  std::function<void(Launch&)> add_arguments;
};

void run_stages(OpenClBackend& backend, const StagedKernel& kernel, Index stages, Index groups,
                const Work& each);

}  // namespace gpugp::opencl

#endif
