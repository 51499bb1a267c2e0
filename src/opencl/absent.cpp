// Built in place of this folder's other files where there is no OpenCL.
#include "core/error.h"
#include "opencl/devices.h"

namespace gpugp::opencl {

bool is_built() { return false; }

bool has_library() { return false; }

const std::vector<DeviceInfo>& list_devices() {
  static const std::vector<DeviceInfo> none;
  return none;
}

bool uses_matrix_units(size_t /*device*/) { return false; }

std::string product_name(size_t /*device*/) { return ""; }

Backend& backend(size_t /*device*/, Precision /*precision*/) {
  throw DeviceError("gpugp was built without OpenCL.");
}

double product_speed(size_t /*device*/) { return 0; }

void settle() {}

}  // namespace gpugp::opencl
