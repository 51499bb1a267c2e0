#include <algorithm>
#include <cstdlib>

#include "core/error.h"
#include "opencl/device.h"

namespace gpugp::opencl {
namespace {

constexpr Index kSmallestBuffer = Index{128} * 128 * sizeof(double);
constexpr cl_uint kAmd = 0x1002;

Index capped(cl_ulong reported, const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return static_cast<Index>(reported);
  char* end = nullptr;
  const double cap = std::strtod(text, &end);
  if (*end != '\0' || !(cap >= 0)) {
    throw BadArgument(std::string("the environment variable ") + variable + " must be a number.");
  }
  return static_cast<Index>(std::min(static_cast<double>(reported), cap));
}

}  // namespace

int compute_capability(const cl::Device& device) {
  if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_nv_device_attribute_query") ==
      std::string::npos) {
    return 0;
  }
  constexpr cl_device_info kMajor = 0x4000, kMinor = 0x4001;  // absent from Apple's headers
  cl_uint major = 0, minor = 0;
  device.getInfo(kMajor, &major);
  device.getInfo(kMinor, &minor);
  return static_cast<int>(10 * major + minor);
}

Index largest_buffer(const cl::Device& device) {
  return std::max(kSmallestBuffer,
                  capped(device_number<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device), "GPUGP_MAX_BUFFER"));
}

Limits::Limits(const cl::Device& device, bool small_kernels)
    : buffer_bytes(largest_buffer(device)),
      compute_units(device_number<CL_DEVICE_MAX_COMPUTE_UNITS>(device)),
      is_gpu((device_number<CL_DEVICE_TYPE>(device) & CL_DEVICE_TYPE_CPU) == 0) {
  const Index items = capped(std::min(device_number<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device),
                                      device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().front()),
                             "GPUGP_MAX_WORK_GROUP");
  const Index kibibytes =
      capped(device_number<CL_DEVICE_LOCAL_MEM_SIZE>(device), "GPUGP_MAX_LOCAL_MEMORY") / 1024;
  if (items < 64 || kibibytes < 8) {
    throw DeviceError("the device needs work-groups of 64 items and 8 KiB of local memory.");
  }
  const bool roomy = items >= 256 && kibibytes >= 32 && !small_kernels;
  side = roomy ? 16 : kSmallSide;
  tile_shift = roomy ? 7 : 6;

  // With 8 x 8 sums an item, AMD's compiler runs out of registers and spills. 4 x 4 fit.
  product_block = (device_number<CL_DEVICE_VENDOR_ID>(device) == kAmd ? 4 : 8) * side;

  const int actual = compute_capability(device);
  const Index allowed = capped(actual, "GPUGP_MAX_COMPUTE_CAPABILITY");
  capability = roomy && kibibytes >= 48 ? static_cast<int>(allowed) : 0;
  can_wait = allowed >= 70;

  // Only the x.0 chips, up to 10.0, have double-precision matrix units that are worth using.
  const bool has_units = actual % 10 == 0 && actual <= 100;
  matrix_rows = !has_units || capability < 80 ? 0 : capability < 90 ? 8 : 16;
}

}  // namespace gpugp::opencl
