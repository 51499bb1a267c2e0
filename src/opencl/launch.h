#ifndef GPUGP_OPENCL_LAUNCH_H
#define GPUGP_OPENCL_LAUNCH_H

#include <cstring>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "opencl/opencl_backend.h"

namespace gpugp::opencl {

// A number that the kernel takes at its own precision.
struct Real {
  double value;
};

// Rounds to single precision, and keeps NA apart from NaN.
float to_single(double value);

inline std::string define(const std::string& name, Index value) {
  return "#define " + name + " " + std::to_string(value) + "\n";
}

// One run of a kernel. Its source is `generated`, then real.cl, tiles.cl and the files given.
class Launch {
 public:
  Launch(OpenClBackend& backend, const char* kernel, std::vector<const char*> files,
         std::string generated = "")
      : backend_(backend),
        kernel_(kernel),
        files_(std::move(files)),
        generated_(std::move(generated)) {}

  Launch& operator<<(const Block& matrix);
  Launch& operator<<(const cl::Buffer& buffer);
  Launch& operator<<(Real number);

  template <class Plain, class = std::enable_if_t<std::is_trivially_copyable_v<Plain>>>
  Launch& operator<<(const Plain& plain) {
    arguments_.emplace_back(std::string(reinterpret_cast<const char*>(&plain), sizeof plain));
    return *this;
  }

  // Has the kernel pass the trial before its first use: see guard.h.
  Launch& checked_by(Trial trial) {
    trial_ = std::move(trial);
    return *this;
  }

  void run(Index groups, const Work& work);

 private:
  Kernel& build(size_t parts);

  OpenClBackend& backend_;
  const char* kernel_;
  std::vector<const char*> files_;
  std::string generated_;
  Trial trial_;
  std::vector<std::variant<std::string, Block>> arguments_;  // bytes, or a matrix
};

}  // namespace gpugp::opencl

#endif
