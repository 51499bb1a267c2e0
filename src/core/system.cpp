// The part of host.h that the operating system answers. Windows' headers clash with R's.
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <fstream>
#include <limits>
#include <thread>

#include "core/host.h"

#ifdef _WIN32
#include <windows.h>
#elif defined(__linux__)
#include <sched.h>
#endif

namespace gpugp::host {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// A group is bound by its parents too. A container may see only the last of them, as the mount.
double least_limit(const std::string& mount, std::string group, const char* file) {
  double least = kNoLimit;
  for (;; group.erase(group.rfind('/'))) {
    double bytes = 0;
    std::ifstream(mount + group + "/" + file) >> bytes;  // "max" reads as zero
    if (bytes > 0) least = std::min(least, bytes);
    if (group.find('/') == std::string::npos) return least;
  }
}

}  // namespace

// Each line is "number:controllers:group", and version 2 names no controllers.
double cgroup_memory(const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::ifstream lines(root + "/proc/self/cgroup");
  double least = kNoLimit;
  std::string number, controllers, group;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    if (controllers.empty()) {
      least = std::min(least, least_limit(mount, group, "memory.max"));
    } else if (controllers.find("memory") != std::string::npos) {
      least = std::min(least, least_limit(mount + "/memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

double physical_memory() {
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
#else
  static const double bytes =
      std::min(cgroup_memory(), static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                                    static_cast<double>(sysconf(_SC_PAGESIZE)));
  return bytes;
#endif
}

int processors() {
#ifdef _WIN32
  DWORD_PTR own = 0, all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own != 0) {
    return static_cast<int>(std::bitset<64>(own).count());
  }
#elif defined(__linux__)
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) == 0) return CPU_COUNT(&own);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

long process_id() { return getpid(); }

}  // namespace gpugp::host
