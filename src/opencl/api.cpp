#include "opencl/api.h"

#include "core/error.h"
#include "core/host.h"

namespace gpugp::opencl {

void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  const std::string where =
      std::string(" while ") + doing + " (OpenCL status " + std::to_string(status) + "). ";
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    throw Error("out_of_memory", "the device ran out of memory" + where +
                                     "Set options(gpugp.memory_limit = ) below what is free.");
  }
  throw DeviceError("the device failed" + where +
                    "If it has been lost, restart R, or go on with gpu_use(\"cpu\").");
}

bool is_forked() {
  static const long first_user = host::process_id();
  return host::process_id() != first_user;
}

void require_own_process() {
  if (!is_forked()) return;
  throw DeviceError(
      "OpenCL cannot be used in a forked process, such as mclapply() makes, once the parent has "
      "used it. Use a cluster from parallel::makeCluster(), or gpu_use(\"cpu\") in the child.");
}

}  // namespace gpugp::opencl
