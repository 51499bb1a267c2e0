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

// How many threads the CPU back end may use outside BLAS.
int threads();

double physical_memory();
long process_id();

// The text of a file in inst/kernels.
std::string kernel_file(const std::string& name);

}  // namespace gpugp::host

#endif
