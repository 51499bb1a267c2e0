#ifndef GPUGP_OPENCL_DEVICE_H
#define GPUGP_OPENCL_DEVICE_H

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/backend.h"
#include "opencl/api.h"
#include "opencl/devices.h"

namespace gpugp::opencl {

// What the kernels are fitted to. Environment variables can lower each: see ?gpu_devices.
struct Limits {
  explicit Limits(const cl::Device& device);

  int side;        // a work-group is side x side items
  int tile_shift;  // a tile is 8 times as wide
  Index buffer_bytes;
  Index compute_units;
  bool is_gpu;
  int matrix_rows;  // of the matrix instruction worth trying, or 0
};

// The size of a launch, for pacing and for the profile.
struct Work {
  const char* label;
  double flops = 0, bytes = 0;
};

struct Kernel {
  cl::Kernel handle;
  size_t items;  // in a work-group
};

// An open device: its queue, memory and compiled programs.
class Device {
 public:
  Device(const cl::Device& device, DeviceInfo info, std::string id);

  const std::string& id() const { return id_; }
  const DeviceInfo& info() const { return info_; }
  const Limits& limits() const { return limits_; }
  Pool& pool() { return pool_; }
  const cl::CommandQueue& queue() const;

  // Builds the kernel from source() the first time that `key` is seen.
  Kernel& kernel(const std::string& key, const char* name,
                 const std::function<std::string()>& source, const char* options);
  size_t programs_built() const { return kernels_.size(); }

  // `seconds` is an estimate. The queue is kept short, so that an interrupt takes effect soon.
  void enqueue(const Kernel& kernel, Index groups, const Work& work, double seconds);
  void wait();

  void start_profile();
  std::vector<KernelTime> finish_profile();

 private:
  Pool::Buffer allocate(size_t bytes);
  void open_queue(cl_command_queue_properties properties);

  cl::Device device_;
  DeviceInfo info_;
  std::string id_;
  Limits limits_;
  cl::Context context_;
  cl::CommandQueue queue_;
  Pool pool_;
  std::unordered_map<std::string, Kernel> kernels_;
  double queued_seconds_ = 0;
  cl::Event milestone_;
  std::optional<std::vector<std::pair<Work, cl::Event>>> profile_;
};

inline const cl::Buffer& as_buffer(const Pool::Buffer& buffer) {
  return *static_cast<const cl::Buffer*>(buffer.get());
}

// NVIDIA's compute capability as 10 major + minor, or 0.
int compute_capability(const cl::Device& device);

}  // namespace gpugp::opencl

#endif
