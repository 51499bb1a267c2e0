// What the core needs from the program that it runs in. src/host.cpp supplies it from R.
#ifndef GPUGP_CORE_HOST_H
#define GPUGP_CORE_HOST_H

#include <string>

namespace gpugp::host {

// Throws if the user has interrupted. Call it from the main thread only.
void poll_interrupt();

// Destroys matrices that the user can no longer reach: the recent ones, or all.
void collect_garbage(bool all);

// The user's cap on each device's memory in bytes, or infinity.
double memory_limit();

// While one exists there is no such cap, so that a tiny one cannot stop a check of the driver.
struct LiftedLimit {
  LiftedLimit() { ++count; }
  LiftedLimit(const LiftedLimit&) = delete;
  LiftedLimit& operator=(const LiftedLimit&) = delete;
  ~LiftedLimit() { --count; }
  static inline int count = 0;
};

// How many threads the CPU back end may use outside BLAS.
int threads();

// What this process may use: the machine's, less any limit of its control group or affinity.
double physical_memory();
int processors();

// The least limit on the control groups of this process, or infinity. Tests give a `root`.
double cgroup_memory(const std::string& root = "");

long process_id();

// The text of a file in inst/kernels.
std::string kernel_file(const std::string& name);

}  // namespace gpugp::host

#endif
