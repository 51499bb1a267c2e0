#ifndef GPUGP_OPENCL_DEVICE_H
#define GPUGP_OPENCL_DEVICE_H

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/backend.h"
#include "core/error.h"
#include "opencl/api.h"
#include "opencl/devices.h"

namespace gpugp::opencl {

// What the kernels are fitted to. Environment variables can lower each: see ?gpu_devices.
struct Limits {
  static constexpr int kSmallSide = 8;

  // `small_kernels` asks for those that any device can run.
  explicit Limits(const cl::Device& device, bool small_kernels = false);

  int side;           // a work-group is side x side items
  int tile_shift;     // a tile is 8 times as wide
  int product_block;  // the widest piece of a portable product in doubles that fits in registers
  bool can_wait;      // for a work-group that has started: the device never starves one
  Index buffer_bytes;
  Index compute_units;
  bool is_gpu;
  int capability;   // NVIDIA's, where inline PTX is worth trying, or 0
  int matrix_rows;  // of the matrix instruction worth trying, or 0
};

// The size of a launch, for pacing and for the profile.
struct Work {
  const char* label;
  double flops = 0, bytes = 0;
};

struct Kernel {
  std::string name, source, options;
  cl::Kernel handle = {};
  size_t items = 0;         // in a work-group
  bool fits = true;         // whether the driver can run so many
  bool is_checked = false;  // or is being checked: see guard.h
};

// A kernel's use of registers can leave it with smaller work-groups than the device allows others.
struct GroupTooLarge : DeviceError {
  explicit GroupTooLarge(const Kernel& kernel)
      : DeviceError("the driver cannot run the kernel " + kernel.name + " in work-groups of " +
                    std::to_string(kernel.items) +
                    ". Restart R with the environment variable GPUGP_MAX_WORK_GROUP=64.") {}
};

// An open device: its queue, memory and compiled programs.
class Device {
 public:
  // While one exists, work is the package's own: its memory and time are not counted as the user's.
  class Aside {
   public:
    explicit Aside(Device& device) : device_(device) { ++device_.asides_; }
    Aside(const Aside&) = delete;
    Aside& operator=(const Aside&) = delete;
    ~Aside() {
      if (--device_.asides_ == 0) device_.aside_pool_.release_idle();
    }

   private:
    Device& device_;
  };

  Device(const cl::Device& device, DeviceInfo& info, std::string id);

  const std::string& id() const { return id_; }
  const cl::Device& handle() const { return device_; }
  DeviceInfo& info() { return info_; }
  Pool& pool() { return asides_ > 0 ? aside_pool_ : pool_; }
  const cl::CommandQueue& queue() const;

  // Builds the kernel from source() the first time that `key` is seen.
  Kernel& kernel(const std::string& key, const char* name,
                 const std::function<std::string()>& source, const char* options);
  void rebuild_without_optimisation(Kernel& kernel);
  size_t programs_built() const { return kernels_.size(); }

  // `seconds` is an estimate. The queue is kept short, so that an interrupt takes effect soon.
  void enqueue(const Kernel& kernel, Index groups, Index layers, const Work& work, double seconds);
  void wait();

  // `from` may change once this returns. A small copy does not wait for the queue.
  void write(const cl::Buffer& buffer, size_t offset, size_t bytes, const void* from);

  void start_profile();
  std::vector<KernelTime> finish_profile();

 private:
  Pool make_pool();
  Pool::Buffer allocate(size_t bytes);
  void compile(const cl::Program& program, const Kernel& kernel);
  void build(Kernel& kernel);
  void open_queue(cl_command_queue_properties properties);

  cl::Device device_;
  DeviceInfo& info_;
  std::string id_;
  Index buffer_bytes_;
  cl::Context context_;
  cl::CommandQueue queue_;
  Pool pool_, aside_pool_;
  int asides_ = 0;
  std::unordered_map<std::string, Kernel> kernels_;
  double queued_seconds_ = 0;
  cl::Event milestone_;
  std::vector<char> small_copy_;  // which the driver may read until the event
  cl::Event small_copy_done_;
  std::optional<std::vector<std::pair<Work, cl::Event>>> profile_;
};

inline const cl::Buffer& as_buffer(const Pool::Buffer& buffer) {
  return *static_cast<const cl::Buffer*>(buffer.get());
}

// Throws, and says why, if the device cannot be used or has been found to give wrong answers.
void require_usable(const DeviceInfo& info, const std::string& id);

// The most that one buffer may hold.
Index largest_buffer(const cl::Device& device);

// NVIDIA's compute capability as 10 major + minor, or 0.
int compute_capability(const cl::Device& device);

}  // namespace gpugp::opencl

#endif
