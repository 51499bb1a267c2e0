// The part of host.h that the operating system answers. Windows' headers clash with R's.
#include <unistd.h>

#include "core/host.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace gpugp::host {

double physical_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
#else
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
}

long process_id() { return getpid(); }

}  // namespace gpugp::host
