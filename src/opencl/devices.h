// The way in to the OpenCL back end. It needs no OpenCL headers, so that absent.cpp can stand in.
#ifndef GPUGP_OPENCL_DEVICES_H
#define GPUGP_OPENCL_DEVICES_H

#include <string>
#include <vector>

#include "core/backend.h"

namespace gpugp::opencl {

struct DeviceInfo {
  std::string name, type;
  double memory;
  bool has_double;
  double speed;  // a rough count of double-precision flops a second, for choosing among GPUs
};

bool is_built();
const std::vector<DeviceInfo>& list_devices();

// `device` counts from 0 in list_devices().
bool uses_matrix_units(size_t device);
Backend& backend(size_t device, Precision precision);

// Waits for every open device and gives back its idle memory. Never throws.
void settle();

}  // namespace gpugp::opencl

#endif
