#ifndef GPUGP_OPENCL_API_H
#define GPUGP_OPENCL_API_H

// Devices of OpenCL 1.1 are only listed, but 1.2's way of holding one would crash their drivers.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 110
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "opencl/functions.h"
// After the functions have been redirected.
#include <CL/opencl.hpp>

namespace gpugp::opencl {

// Throws OutOfMemory or DeviceError unless the status is success. `doing` completes "while ...".
void check(cl_int status, const char* doing);

// A number that a driver will not give is 0. getInfo() would leave it unset.
template <cl_device_info kName>
auto device_number(const cl::Device& device) {
  decltype(device.getInfo<kName>()) number{};
  return device.getInfo(kName, &number) == CL_SUCCESS ? number : decltype(number){};
}

// Drivers hang or crash in a child that was forked after they were first used.
bool is_forked();
void require_own_process();

}  // namespace gpugp::opencl

#endif
