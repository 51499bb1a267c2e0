// Drivers miscompile, and say nothing. So before a kernel's first use, a small job that runs it is
// compared with the same job on the CPU back end.
#ifndef GPUGP_OPENCL_GUARD_H
#define GPUGP_OPENCL_GUARD_H

#include <functional>
#include <set>
#include <vector>

#include "opencl/device.h"

namespace gpugp::opencl {

class OpenClBackend;

// Gives the same numbers, of about unit size, on any back end that works: see trials.h.
using Trial = std::function<std::vector<double>(Backend&)>;

class Guard {
 public:
  explicit Guard(OpenClBackend& backend) : backend_(backend) {}

  // Called before every launch, with its trial if it has one. Kernels that fail a trial are rebuilt
  // without optimisation. If they fail again, this throws, and the device is refused from then on.
  void admit(Kernel& kernel, bool is_split, const Trial& trial);

  // Matrices in several buffers have kernels of their own, which a trial must be made to use.
  bool wants_split(const char* kernel) const {
    return inquiry_ != nullptr && inquiry_->is_split && inquiry_->kernel.name == kernel;
  }

 private:
  struct Inquiry {
    Kernel& kernel;
    bool is_split;
    std::set<Kernel*> launched = {};
  };

  void examine(const Trial& trial);
  bool passes(const Trial& trial, const std::vector<double>& expected);

  OpenClBackend& backend_;
  Inquiry* inquiry_ = nullptr;
};

}  // namespace gpugp::opencl

#endif
