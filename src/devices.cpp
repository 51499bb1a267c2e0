#include "opencl/devices.h"

#include "core/host.h"
#include "core/speed.h"
#include "cpu/cpu_backend.h"
#include "cpu/product_choice.h"
#include "glue.h"

using namespace gpugp;
using namespace gpugp::glue;
using Rcpp::Named;

Backend& glue::backend_at(SEXP place) {
  const Rcpp::IntegerVector parts(place);
  require(parts.size() == 2 && parts[0] >= 0, "a place must be a device and a precision");
  const Precision precision = parts[1] != 0 ? Precision::Single : Precision::Double;
  if (parts[0] == 0) return cpu::CpuBackend::instance(precision);
  return opencl::backend(static_cast<size_t>(parts[0] - 1), precision);
}

// [[Rcpp::export(rng = false)]]
SEXP native_host() {
  return Rcpp::List::create(Named("has_opencl") = opencl::is_built(),
                            Named("memory") = host::physical_memory(),
                            Named("cores") = host::processors());
}

// [[Rcpp::export(rng = false)]]
SEXP native_cgroup_memory(std::string root) {
  return guarded([&] { return host::cgroup_memory(root); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_has_library() { return guarded(opencl::has_library); }

// [[Rcpp::export(rng = false)]]
SEXP native_devices() {
  return guarded([] {
    Rcpp::List devices;
    for (const opencl::DeviceInfo& info : opencl::list_devices()) {
      devices.push_back(Rcpp::List::create(
          Named("name") = info.name, Named("type") = info.type, Named("memory") = info.memory,
          Named("double") = info.has_double, Named("driver") = info.driver,
          Named("problem") = info.problem, Named("repaired") = info.repaired));
    }
    return devices;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_is_refused(int device) {
  return guarded([&] { return !opencl::list_devices().at(device - 1).problem.empty(); });
}

// Flops a second, or else why the device failed.
// [[Rcpp::export(rng = false)]]
SEXP native_product_speed(int device) {
  return guarded([&]() -> SEXP {
    try {
      return Rcpp::wrap(device == 0 ? measure_products(cpu::CpuBackend::instance(Precision::Double))
                                    : opencl::product_speed(static_cast<size_t>(device - 1)));
    } catch (const DeviceError& error) {
      return Rcpp::wrap(std::string(error.what()));
    }
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_matrix_units(int device) {
  return guarded([&] { return opencl::uses_matrix_units(static_cast<size_t>(device - 1)); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_product_name(int device) {
  return guarded([&] {
    if (device != 0) return std::string(opencl::product_name(static_cast<size_t>(device - 1)));
    const cpu::VectorKernels* kernels = cpu::chosen_kernels();
    return std::string(kernels != nullptr ? kernels->name : "BLAS");
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_usage(SEXP place, bool reset_peak) {
  return guarded([&] {
    Backend& backend = backend_at(place);
    if (reset_peak) backend.pool().reset_peak();
    const MemoryUse use = backend.pool().use();
    return Rcpp::List::create(Named("in_use") = use.in_use, Named("pooled") = use.pooled,
                              Named("peak") = use.peak, Named("limit") = use.limit,
                              Named("allocations") = use.allocations,
                              Named("programs") = static_cast<double>(backend.programs_built()),
                              Named("block_size") = static_cast<double>(backend.block_size()));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_wait(SEXP place) {
  return guarded([&] { backend_at(place).wait(); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_start_profile(SEXP place) {
  return guarded([&] { backend_at(place).start_profile(); });
}

// [[Rcpp::export(rng = false)]]
SEXP native_finish_profile(SEXP place) {
  return guarded([&] {
    Rcpp::List kernels;
    for (const KernelTime& time : backend_at(place).finish_profile()) {
      kernels.push_back(Rcpp::NumericVector{time.launches, time.seconds, time.flops, time.bytes},
                        time.kernel);
    }
    return kernels;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_settle(bool unloading) {
  return guarded([&] {
    if (unloading) release_everything();
    opencl::settle();
    cpu::CpuBackend::instance(Precision::Double).pool().release_idle();
  });
}
