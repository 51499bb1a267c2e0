#include "opencl/guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/host.h"
#include "cpu/cpu_backend.h"
#include "opencl/opencl_backend.h"

namespace gpugp::opencl {
namespace {

// Miscompiled code is far out, and a false alarm costs the user the device, so this is generous.
bool is_close(const std::vector<double>& actual, const std::vector<double>& expected,
              bool is_single) {
  double scale = 1;
  for (const double right : expected) scale = std::max(scale, std::abs(right));
  // A product of very many covariances can overflow, which says nothing of the driver.
  if (scale > (is_single ? 1e20 : 1e200)) return true;
  const double tolerance = is_single ? 1e-3 : 1e-9;
  return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
                    [&](double own, double right) {
                      return std::isnan(right) ||
                             std::abs(own - right) <= tolerance * (std::abs(right) + scale / 20);
                    });
}

}  // namespace

void Guard::admit(Kernel& kernel, bool is_split, const Trial& trial) {
  if (inquiry_ != nullptr) inquiry_->launched.insert(&kernel);
  if (!trial || kernel.is_checked) return;

  const Device::Aside aside(backend_.device());
  const host::LiftedLimit lifted;
  Inquiry inquiry{kernel, is_split};
  Inquiry* const outer = std::exchange(inquiry_, &inquiry);
  kernel.is_checked = true;
  try {
    backend_.with_few_layers([&] { examine(trial); });
  } catch (...) {
    kernel.is_checked = false;
    inquiry_ = outer;
    throw;
  }
  inquiry_ = outer;
}

void Guard::examine(const Trial& trial) {
  const std::vector<double> expected = trial(cpu::CpuBackend::instance(Precision::Double));
  if (passes(trial, expected)) return;

  // The fault may be in a helper, such as a reduction, that has no trial of its own.
  Device& device = backend_.device();
  Kernel& accused = inquiry_->kernel;
  try {
    for (Kernel* kernel : inquiry_->launched) {
      if (kernel == &accused || !kernel->is_checked) device.rebuild_without_optimisation(*kernel);
    }
    if (passes(trial, expected)) return device.info().repaired.push_back(accused.name);
  } catch (const DeviceError&) {
    // Unoptimised code may not build or fit, which leaves the first answer standing.
    require_usable(device.info(), device.id());
  }
  device.info().problem = "its kernel " + accused.name +
                          " gave a wrong answer in a check against the CPU, even without "
                          "optimisation";
  require_usable(device.info(), device.id());
}

bool Guard::passes(const Trial& trial, const std::vector<double>& expected) {
  const auto agrees = [&] { return is_close(trial(backend_), expected, backend_.is_single()); };
  inquiry_->launched.clear();
  bool is_right = agrees();
  if (is_right && inquiry_->launched.count(&inquiry_->kernel) == 0) {
    // A small job gets the kernel for large ones once it seems to fill the device.
    Limits crowded = backend_.limits();
    crowded.compute_units = 1;
    backend_.with_limits(crowded, [&] { is_right = agrees(); });
  }
  return is_right;
}

}  // namespace gpugp::opencl
