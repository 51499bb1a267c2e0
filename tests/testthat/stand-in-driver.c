// Loaded ahead of the OpenCL library, this makes the real driver behave like other people's. Each
// environment variable below turns on one habit, and is read at every call.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #name))

static int answer(const void* value, size_t bytes, void* to, size_t* size) {
  if (to) memcpy(to, value, bytes);
  if (size) *size = bytes;
  return 0;
}

int clGetDeviceInfo(void* device, unsigned what, size_t room, void* to, size_t* size) {
  enum { kType = 0x1000, kVendor = 0x1001, kHasCompiler = 0x1028, kVersion = 0x102F };
  enum { kDoubles = 0x1032 };
  if (what == kDoubles && getenv("NO_WORD_ON_DOUBLES"))
    return answer(&(uint64_t){63}, 8, to, size) - 30;
  const char* version = getenv("DEVICE_VERSION");
  if (what == kType && getenv("IS_GPU")) return answer(&(uint64_t){4}, 8, to, size);
  if (what == kVendor && getenv("IS_AMD")) return answer(&(uint32_t){0x1002}, 4, to, size);
  if (what == kHasCompiler && getenv("NO_COMPILER")) return answer(&(uint32_t){0}, 4, to, size);
  if (what == kVersion && version) return answer(version, strlen(version) + 1, to, size);
  return REAL(clGetDeviceInfo)(device, what, room, to, size);
}

int clBuildProgram(void* program, unsigned count, void* devices, const char* options, void* notify,
                   void* data) {
  if (getenv("BUILDS_FAIL")) return -11;
  return REAL(clBuildProgram)(program, count, devices, options, notify, data);
}

int clGetKernelInfo(void* kernel, unsigned what, size_t room, void* to, size_t* size);

// HEAVY_KERNELS names those that can have only 64 items in a work-group.
static int is_heavy(void* kernel) {
  char name[100] = "";
  REAL(clGetKernelInfo)(kernel, 0x1190, sizeof name, name, 0);
  return getenv("HEAVY_KERNELS") && strstr(getenv("HEAVY_KERNELS"), name);
}

int clGetKernelWorkGroupInfo(void* kernel, void* device, unsigned what, size_t room, void* to,
                             size_t* size) {
  if (what == 0x11B0 && is_heavy(kernel)) return answer(&(size_t){64}, sizeof(size_t), to, size);
  return REAL(clGetKernelWorkGroupInfo)(kernel, device, what, room, to, size);
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned rank, void* offset, void* items,
                           const size_t* group, unsigned count, void* after, void* event) {
  if (is_heavy(kernel) && *group > 64) return -54;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, after,
                                      event);
}

// REFUSALS counts down the buffers that get CL_OUT_OF_RESOURCES.
void* clCreateBuffer(void* context, uint64_t flags, size_t bytes, void* from, int* status) {
  const char* left = getenv("REFUSALS");
  if (!left || *left == '0') return REAL(clCreateBuffer)(context, flags, bytes, from, status);
  setenv("REFUSALS", (char[]){(char)(*left - 1), 0}, 1);
  *status = -5;
  return 0;
}

int clEnqueueReadBuffer(void* queue, void* buffer, unsigned blocks, size_t offset, size_t bytes,
                        void* to, unsigned count, void* after, void* event) {
  if (getenv("DEVICE_IS_LOST")) return -5;
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, to, count, after, event);
}
