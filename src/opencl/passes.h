#ifndef GPUGP_OPENCL_PASSES_H
#define GPUGP_OPENCL_PASSES_H

#include "core/error.h"
#include "core/host.h"
#include "opencl/device.h"

namespace gpugp::opencl {

// Inline PTX is tried on a small exact case before use, since a driver may refuse it or get it
// wrong. Any other error leaves the question open.
template <class IsRight>
bool passes(Device& device, IsRight is_right) {
  const Device::Aside aside(device);
  const host::LiftedLimit lifted;
  try {
    return is_right();
  } catch (const DeviceError&) {
    return false;
  }
}

}  // namespace gpugp::opencl

#endif
