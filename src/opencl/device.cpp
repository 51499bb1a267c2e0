#include "opencl/device.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/error.h"
#include "core/host.h"
#include "opencl/warpgroup_program.h"

namespace gpugp::opencl {
namespace {

constexpr double kSecondsBetweenMilestones = 0.1;

constexpr size_t kSmallCopyBytes = 4096;

// The driver and the display keep some of a GPU's memory.
constexpr double kUsableShare = 0.97;

// Whether the user has asked for this kernel unoptimised: to rule the optimiser out, or to build
// fast.
bool is_listed_as_unoptimised(const std::string& name) {
  const char* names = std::getenv("GPUGP_UNOPTIMISED");
  const std::string list = "," + std::string(names == nullptr ? "" : names) + ",";
  return list == ",all," || list.find("," + name + ",") != std::string::npos;
}

}  // namespace

void require_usable(const DeviceInfo& info, const std::string& id) {
  if (info.problem.empty()) return;
  throw DeviceError("\"" + id + "\" (" + info.name + ") is refused: " + info.problem +
                    ". Update its driver, or choose another device with gpu_use().");
}

Device::Device(const cl::Device& device, DeviceInfo& info, std::string id)
    : device_(device),
      info_(info),
      id_(std::move(id)),
      buffer_bytes_(largest_buffer(device)),
      pool_(make_pool()),
      aside_pool_(make_pool()) {
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
  check(status, "opening it");
  open_queue(0);
}

Pool Device::make_pool() {
  const bool is_host_memory = device_number<CL_DEVICE_HOST_UNIFIED_MEMORY>(device_) != CL_FALSE;
  const double memory =
      is_host_memory ? std::min(info_.memory, host::physical_memory()) : info_.memory;
  return {std::floor(kUsableShare * memory), is_host_memory,
          [this](size_t bytes) { return allocate(bytes); }};
}

void Device::open_queue(cl_command_queue_properties properties) {
  cl_int status = CL_SUCCESS;
  const cl::CommandQueue fresh(context_, device_, properties, &status);
  check(status, "opening a queue");
  queue_ = fresh;
}

const cl::CommandQueue& Device::queue() const {
  require_own_process();
  return queue_;
}

Pool::Buffer Device::allocate(size_t bytes) {
  if (static_cast<Index>(bytes) > buffer_bytes_) {
    throw OutOfMemory(static_cast<double>(bytes), static_cast<double>(buffer_bytes_),
                      "The device's driver allows no more in one piece. Work on fewer rows, or "
                      "call gpu_use(\"cpu\").");
  }
  // Buffers that the pool has just released stay allocated until their queued work is done.
  if (bytes > (size_t{1} << 26)) wait();
  require_own_process();
  cl_int status = CL_SUCCESS;
  const std::shared_ptr<cl::Buffer> buffer(
      new cl::Buffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status), [](cl::Buffer* owned) {
        if (!is_forked()) delete owned;
      });
  // Drivers allocate on first use, and a refusal is only recoverable now.
  if (status == CL_SUCCESS)
    status = queue_.enqueueFillBuffer(*buffer, cl_int{0}, 0, sizeof(cl_int));
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_OUT_OF_RESOURCES) {
    wait();  // which throws if the last of those meant a lost device
    return nullptr;
  }
  check(status, "allocating memory");
  return buffer;
}

Kernel& Device::kernel(const std::string& key, const char* name,
                       const std::function<std::string()>& source, const char* options) {
  require_own_process();
  if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
  Kernel fresh{name, source(), options};
  if (is_listed_as_unoptimised(fresh.name)) {
    rebuild_without_optimisation(fresh);
  } else {
    build(fresh);
  }
  return kernels_.emplace(key, std::move(fresh)).first->second;
}

void Device::rebuild_without_optimisation(Kernel& kernel) {
  // NVIDIA's compiler gives a kernel no way of its own to tell, and the guard's tests need one.
  kernel.options += " -cl-opt-disable -DUNOPTIMISED";
  build(kernel);
}

void Device::compile(const cl::Program& program, const Kernel& kernel) {
  const cl_int status = program.build({device_}, kernel.options.c_str());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw DeviceError("the driver could not build the kernel " + kernel.name + ":\n" +
                      program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_).substr(0, 2000));
  }
  check(status, "building a kernel");
}

void Device::build(Kernel& kernel) {
  host::poll_interrupt();
  cl_int status = CL_SUCCESS;
  cl::Program program(context_, kernel.source, false, &status);
  check(status, "reading a kernel");
  compile(program, kernel);
  if (is_disguised(kernel.source)) {
    const auto binaries = program.getInfo<CL_PROGRAM_BINARIES>(&status);
    check(status, "reading a kernel's binary");
    const std::string ptx = undisguised({binaries.at(0).begin(), binaries.at(0).end()});
    program = cl::Program(context_, {device_}, {{ptx.begin(), ptx.end()}}, nullptr, &status);
    check(status, "reading a kernel");
    compile(program, kernel);
  }
  const cl::Kernel handle(program, kernel.name.c_str(), &status);
  check(status, "loading a kernel");
  kernel.handle = handle;
  kernel.items = handle.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device_)[0];
  // NVIDIA's driver says 256 even of kernels that it runs with more.
  kernel.fits = handle.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_) >=
                std::min<size_t>(kernel.items, 256);
}

void Device::enqueue(const Kernel& kernel, Index groups, Index layers, const Work& work,
                     double seconds) {
  const bool is_timed = profile_ && asides_ == 0;
  cl::Event event;
  const cl::NDRange items(static_cast<size_t>(groups) * kernel.items, static_cast<size_t>(layers));
  check(queue().enqueueNDRangeKernel(kernel.handle, cl::NullRange, items,
                                     cl::NDRange(kernel.items, 1), nullptr,
                                     is_timed ? &event : nullptr),
        "starting a kernel");
  const auto times = static_cast<double>(layers);
  if (is_timed)
    profile_->emplace_back(Work{work.label, times * work.flops, times * work.bytes}, event);

  queued_seconds_ += seconds;
  if (queued_seconds_ < kSecondsBetweenMilestones) return;
  queued_seconds_ = 0;
  const cl::Event previous = std::exchange(milestone_, cl::Event());
  check(queue_.enqueueMarkerWithWaitList(nullptr, &milestone_), "queueing work");
  check(queue_.flush(), "queueing work");
  if (previous() != nullptr) check(previous.wait(), "running kernels");
  host::poll_interrupt();
}

void Device::wait() { check(queue().finish(), "running kernels"); }

void Device::write(const cl::Buffer& buffer, size_t offset, size_t bytes, const void* from) {
  const cl::CommandQueue& own = queue();
  if (bytes > kSmallCopyBytes) {
    return check(own.enqueueWriteBuffer(buffer, CL_TRUE, offset, bytes, from), "copying to it");
  }
  if (small_copy_done_() != nullptr) check(small_copy_done_.wait(), "copying to it");
  small_copy_.assign(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  check(own.enqueueWriteBuffer(buffer, CL_FALSE, offset, bytes, small_copy_.data(), nullptr,
                               &small_copy_done_),
        "copying to it");
}

void Device::start_profile() {
  if (profile_) throw BadArgument("a profile is already being taken.");
  wait();
  open_queue(CL_QUEUE_PROFILING_ENABLE);
  profile_.emplace();
}

std::vector<KernelTime> Device::finish_profile() {
  std::vector<KernelTime> times;
  const auto launches = std::exchange(profile_, std::nullopt);
  if (!launches) return times;
  wait();
  for (const auto& [work, event] : *launches) {
    const std::string label = work.label;
    auto row = std::find_if(times.begin(), times.end(),
                            [&](const KernelTime& time) { return time.kernel == label; });
    if (row == times.end()) row = times.insert(row, {label});
    row->launches += 1;
    row->seconds +=
        1e-9 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                   event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
    row->flops += work.flops;
    row->bytes += work.bytes;
  }
  open_queue(0);
  return times;
}

}  // namespace gpugp::opencl
