#include "opencl/loader.h"

#include <cstdlib>
#include <string>
#include <unordered_map>

#include "core/error.h"
#include "opencl/devices.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace gpugp::opencl {
namespace {

#ifdef _WIN32

constexpr const char* kUsualNames[] = {"OpenCL.dll"};

void* open_library(const char* name) { return LoadLibraryA(name); }

AnyFunction look_up(void* library, const char* name) {
  return reinterpret_cast<AnyFunction>(GetProcAddress(static_cast<HMODULE>(library), name));
}

#else

constexpr const char* kUsualNames[] = {"libOpenCL.so.1", "libOpenCL.so",
                                       "/System/Library/Frameworks/OpenCL.framework/OpenCL"};

void* open_library(const char* name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

// A preloaded library comes first, as it would if we were linked: Oclgrind and tracers work so.
AnyFunction look_up(void* library, const char* name) {
  void* preloaded = dlsym(RTLD_DEFAULT, name);
  return reinterpret_cast<AnyFunction>(preloaded != nullptr ? preloaded : dlsym(library, name));
}

#endif

void* open_any() {
  const char* chosen = std::getenv("GPUGP_OPENCL_LIBRARY");
  if (chosen != nullptr && *chosen != '\0') return open_library(chosen);
  for (const char* name : kUsualNames) {
    if (void* opened = open_library(name)) return opened;
  }
  return nullptr;
}

// Never closed: drivers leave threads running.
void* library() {
  static void* const opened = open_any();
  return opened;
}

}  // namespace

bool has_library() {
  return library() != nullptr && look_up(library(), "clReleaseDevice") != nullptr;
}

AnyFunction find_function(const char* name) {
  // Never destroyed: R may finalize a matrix after static destructors have run.
  static auto* const known = new std::unordered_map<const char*, AnyFunction>();
  AnyFunction& function = (*known)[name];
  if (function == nullptr && library() != nullptr) function = look_up(library(), name);
  if (function == nullptr)
    throw DeviceError(std::string("the OpenCL library has no ") + name + ".");
  return function;
}

}  // namespace gpugp::opencl
