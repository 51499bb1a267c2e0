#include "opencl/relay.h"

#include <algorithm>

namespace gpugp::opencl {
namespace {

constexpr Index kBytesPerCount = 128;

struct Relay {
  cl_int first_stage, groups;
};

}  // namespace

Pool::Buffer take_filled(OpenClBackend& backend, Index bytes, cl_int pattern) {
  Pool::Buffer buffer = backend.pool().take(bytes);
  check(backend.device().queue().enqueueFillBuffer(as_buffer(buffer), pattern, 0, bytes),
        "queueing work");
  return buffer;
}

void run_stages(OpenClBackend& backend, const StagedKernel& kernel, Index stages, Index groups,
                const Work& each) {
  const double seconds = backend.seconds_for(each);
  const bool relays = backend.limits().can_wait &&
                      seconds * static_cast<double>(stages) < OpenClBackend::kSecondsPerLaunch;
  const Index together = relays ? stages : 1;
  const Pool::Buffer counts =
      relays ? take_filled(backend, (stages + 1) * kBytesPerCount, 0) : backend.take_reals(1);
  std::vector<const char*> files{"core/relay.cl"};
  files.insert(files.end(), kernel.files.begin(), kernel.files.end());
  for (Index stage = 0; stage < stages; stage += together) {
    Launch launch(backend, kernel.name, files, define("RELAYS", relays ? 1 : 0));
    launch << Relay{static_cast<cl_int>(stage), static_cast<cl_int>(groups)} << as_buffer(counts);
    kernel.add_arguments(launch);
    const auto times = static_cast<double>(together);
    launch.run(together * groups, {each.label, times * each.flops, times * each.bytes});
  }
}

}  // namespace gpugp::opencl
