// The way in to the OpenCL back end. It needs no OpenCL headers, so that absent.cpp can stand in.
#ifndef GPUGP_OPENCL_DEVICES_H
#define GPUGP_OPENCL_DEVICES_H

#include <string>
#include <vector>

#include "core/backend.h"

namespace gpugp::opencl {

struct DeviceInfo {
  std::string name, type, driver;
  double memory;
  bool has_double;
  std::string problem;                     // why it cannot be used, if it cannot
  std::vector<std::string> repaired = {};  // kernels that are right only without optimisation
};

bool is_built();
bool has_library();  // of OpenCL 1.2 or later; the first call loads it
const std::vector<DeviceInfo>& list_devices();

// `device` counts from 0 in list_devices().
bool uses_matrix_units(size_t device);
std::string product_name(size_t device);  // of the inner product for large double matrices
Backend& backend(size_t device, Precision precision);
double product_speed(size_t device);  // as core/speed.h measures it

// Waits for every open device and gives back its idle memory. Never throws.
void settle();

}  // namespace gpugp::opencl

#endif
