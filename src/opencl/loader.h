// Finds the OpenCL library while the program runs, so that one build works with it or without.
#ifndef GPUGP_OPENCL_LOADER_H
#define GPUGP_OPENCL_LOADER_H

namespace gpugp::opencl {

// One of its functions. `name` is a literal. Throws if there is no such function.
using AnyFunction = void (*)();
AnyFunction find_function(const char* name);

template <class Function>
Function& loaded(const char* name) {
  return *reinterpret_cast<Function*>(find_function(name));
}

}  // namespace gpugp::opencl

#endif
