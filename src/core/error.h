#ifndef GPUGP_CORE_ERROR_H
#define GPUGP_CORE_ERROR_H

#include <stdexcept>
#include <string>

#include "core/types.h"

namespace gpugp {

// Reaches R as a condition of class gpugp_<kind>.
class Error : public std::runtime_error {
 public:
  Error(const char* kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  const char* kind() const { return kind_; }

 private:
  const char* kind_;
};

struct BadArgument : Error {
  explicit BadArgument(const std::string& message) : Error("bad_argument", message) {}
};

struct DeviceError : Error {
  explicit DeviceError(const std::string& message) : Error("device_error", message) {}
};

struct OutOfMemory : Error {
  OutOfMemory(double needed, double available, const std::string& advice);
};

struct NotPositiveDefinite : Error {
  explicit NotPositiveDefinite(Index minor)
      : Error("not_positive_definite", "the leading minor of order " + std::to_string(minor) +
                                           " is not positive definite.") {}
};

}  // namespace gpugp

#endif
