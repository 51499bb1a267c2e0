#include "opencl/warpgroup_program.h"

#include "core/error.h"

namespace gpugp::opencl {
namespace {

constexpr const char* kDisguise = "//WARPGROUPS ";
constexpr const char* kDisguisedBytes = "12345";
constexpr int kStages = 4, kStageBytes = 3 * 128 * 128;

void replace_every(std::string& text, const std::string& from, const std::string& to) {
  size_t at = text.find(from);
  if (at == std::string::npos) throw DeviceError("the driver's binary is not PTX for sm_90");
  for (; at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

std::string warpgroup_definitions() {
  return std::string("#define DISGUISE \"") + kDisguise + "\"\n#define DISGUISED_BYTES " +
         kDisguisedBytes + "\n#define STAGES " + std::to_string(kStages) + "\n";
}

bool is_disguised(const std::string& source) { return source.find(kDisguise) != std::string::npos; }

std::string undisguised(std::string binary) {
  replace_every(binary, kDisguise, "");
  replace_every(binary, ".target sm_90", ".target sm_90a");
  replace_every(binary, std::string("[") + kDisguisedBytes + "]",
                "[" + std::to_string(kStages * kStageBytes) + "]");
  return binary;
}

}  // namespace gpugp::opencl
