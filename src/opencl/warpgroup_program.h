// NVIDIA's OpenCL compiler targets sm_90, which has no warpgroup instructions and 48 KiB of local
// memory. But a program's binary is its PTX, and the driver loads PTX for sm_90a, which has both.
// So a kernel hides those instructions in comments, declares a small array, and is edited once
// built.
#ifndef GPUGP_OPENCL_WARPGROUP_PROGRAM_H
#define GPUGP_OPENCL_WARPGROUP_PROGRAM_H

#include <string>

namespace gpugp::opencl {

// DISGUISE, which starts a hidden line of PTX; and DISGUISED_BYTES, the size to declare for an
// array that will hold STAGES stages of three tiles of bytes.
std::string warpgroup_definitions();

bool is_disguised(const std::string& source);

// Throws DeviceError if the binary is not the PTX that was expected.
std::string undisguised(std::string binary);

}  // namespace gpugp::opencl

#endif
