#include "opencl/devices.h"

#include <map>
#include <memory>

#include "core/error.h"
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

DeviceInfo describe(const cl::Device& device) {
  const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
  const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  const int capability = compute_capability(device);
  const bool data_centre = capability >= 60 && capability <= 100 && capability % 10 == 0;
  const double flops_a_cycle = data_centre ? 64 : is_cpu ? 1 : 4;
  const double hertz = std::max(5e8, 1e6 * device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>());
  return {device.getInfo<CL_DEVICE_NAME>(),
          is_gpu   ? "gpu"
          : is_cpu ? "cpu"
                   : "accelerator",
          static_cast<double>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
          device.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
          flops_a_cycle * hertz * device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()};
}

// A loader with no driver reports an error, which here just means no devices.
Registry& registry() {
  if (found != nullptr) return *found;
  require_own_process();
  auto fresh = std::make_unique<Registry>();
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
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
  if (precision == Precision::Double && !all.infos[index].has_double) {
    throw DeviceError("\"" + id + "\" has no double precision. Use precision = \"single\".");
  }
  auto& device = all.open[index];
  if (!device) device = std::make_unique<Device>(all.handles[index], all.infos[index], id);
  auto& backend = all.backends[{index, precision}];
  if (!backend) backend = std::make_unique<OpenClBackend>(*device, precision);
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

Backend& backend(size_t device, Precision precision) { return open_backend(device, precision); }

void settle() {
  if (found == nullptr || is_forked()) return;
  for (const auto& [index, device] : found->open) {
    if (!device) continue;
    device->queue().finish();
    device->pool().release_idle();
  }
}

}  // namespace gpugp::opencl
