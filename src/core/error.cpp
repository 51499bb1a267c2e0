#include "core/error.h"

#include <iomanip>
#include <sstream>

namespace gpugp {
namespace {

std::string describe_bytes(double bytes) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(0) << bytes << " bytes";
  const double mebibytes = bytes / (1 << 20);
  text << std::setprecision(1);
  if (mebibytes >= 1024) {
    text << " (" << mebibytes / 1024 << " GiB)";
  } else if (mebibytes >= 1) {
    text << " (" << mebibytes << " MiB)";
  }
  return text.str();
}

}  // namespace

OutOfMemory::OutOfMemory(double needed, double available, const std::string& advice)
    : Error("out_of_memory", describe_bytes(needed) + " are needed, but " +
                                 describe_bytes(available) + " are available. " + advice) {}

}  // namespace gpugp
