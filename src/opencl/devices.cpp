#include "opencl/devices.h"

#include <cstdio>
#include <map>
#include <memory>

#include "core/error.h"
#include "core/speed.h"
#include "opencl/opencl_backend.h"

namespace gpugp::opencl {
namespace {

// Never destroyed: at exit the driver may be gone before static destructors run.
struct Registry {
  std::vector<cl::Device> handles;
  std::vector<DeviceInfo> infos;
  std::map<size_t, std::unique_ptr<Device>> open;
  std::map<std::pair<size_t, Precision>, std::unique_ptr<OpenClBackend>> backends;
};

Registry* found = nullptr;

// Versions read "OpenCL 1.2 ..." and "OpenCL C 1.2 ...".
bool is_too_old(const std::string& version) {
  int major = 0, minor = 0;
  return std::sscanf(version.c_str(), "%*[^0-9]%d.%d", &major, &minor) != 2 ||
         std::pair(major, minor) < std::pair(1, 2);
}

std::string problem_with(const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  for (const std::string& version :
       {device.getInfo<CL_DEVICE_VERSION>(), platform.getInfo<CL_PLATFORM_VERSION>()}) {
    if (is_too_old(version)) return "it has " + version + ", and gpugp needs 1.2";
  }
  if (device_number<CL_DEVICE_AVAILABLE>(device) == CL_FALSE)
    return "its driver says it is unavailable";
  if (device_number<CL_DEVICE_COMPILER_AVAILABLE>(device) == CL_FALSE) return "it has no compiler";
  const std::string language = device.getInfo<CL_DEVICE_OPENCL_C_VERSION>();
  return is_too_old(language) ? "it has " + language + ", and gpugp needs 1.2" : "";
}

DeviceInfo describe(const cl::Device& device) {
  const cl_device_type type = device_number<CL_DEVICE_TYPE>(device);
  return {device.getInfo<CL_DEVICE_NAME>(),
          (type & CL_DEVICE_TYPE_GPU) != 0   ? "gpu"
          : (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu"
                                             : "accelerator",
          device.getInfo<CL_DEVICE_VERSION>() + ", driver " + device.getInfo<CL_DRIVER_VERSION>(),
          static_cast<double>(device_number<CL_DEVICE_GLOBAL_MEM_SIZE>(device)),
          device_number<CL_DEVICE_DOUBLE_FP_CONFIG>(device) != 0,
          problem_with(device)};
}

// A loader with no driver reports an error, which here just means no devices.
Registry& registry() {
  if (found != nullptr) return *found;
  require_own_process();
  auto fresh = std::make_unique<Registry>();
  std::vector<cl::Platform> platforms;
  if (has_library()) cl::Platform::get(&platforms);
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      fresh->handles.push_back(device);
      fresh->infos.push_back(describe(device));
    }
  }
  found = fresh.release();
  return *found;
}

OpenClBackend& open_backend(size_t index, Precision precision) {
  require_own_process();
  Registry& all = registry();
  const std::string id = "opencl:" + std::to_string(index + 1);
  if (index >= all.infos.size()) throw DeviceError("there is no device \"" + id + "\".");
  require_usable(all.infos[index], id);
  if (precision == Precision::Double && !all.infos[index].has_double) {
    throw DeviceError("\"" + id + "\" has no double precision. Use precision = \"single\".");
  }
  auto& device = all.open[index];
  if (!device) device = std::make_unique<Device>(all.handles[index], all.infos[index], id);
  auto& backend = all.backends[{index, precision}];
  if (!backend) backend = OpenClBackend::open(*device, precision);
  return *backend;
}

}  // namespace

bool is_built() { return true; }

const std::vector<DeviceInfo>& list_devices() { return registry().infos; }

bool uses_matrix_units(size_t device) {
  require_own_process();
  const cl::Device& handle = registry().handles.at(device);
  if (compute_capability(handle) < 80 || Limits(handle).matrix_rows == 0) return false;
  return open_backend(device, Precision::Double).matrix_rows() > 0;
}

std::string product_name(size_t device) {
  require_own_process();
  // Only NVIDIA's devices have a choice to measure.
  if (compute_capability(registry().handles.at(device)) == 0 && !residues_are_forced()) {
    return "portable";
  }
  return open_backend(device, Precision::Double).product_name();
}

Backend& backend(size_t device, Precision precision) { return open_backend(device, precision); }

double product_speed(size_t device) {
  OpenClBackend& backend = open_backend(device, Precision::Double);
  const Device::Aside aside(backend.device());
  return measure_products(backend);
}

void settle() {
  if (found == nullptr || is_forked()) return;
  for (const auto& [index, device] : found->open) {
    if (!device) continue;
    device->queue().finish();
    device->pool().release_idle();
  }
}

}  // namespace gpugp::opencl
