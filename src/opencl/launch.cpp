#include "opencl/launch.h"

#include <algorithm>

#include "core/host.h"

namespace gpugp::opencl {
namespace {

constexpr double kSecondsToLaunch = 2e-5;

}  // namespace

float to_single(double value) {
  if (formulas::is_not_available(value)) return formulas::same_bits<float>(0x7FC007A2U);
  return static_cast<float>(value);
}

Launch& Launch::operator<<(const Block& matrix) {
  arguments_.emplace_back(matrix);
  return *this;
}

Launch& Launch::operator<<(const cl::Buffer& buffer) {
  arguments_.emplace_back(std::string(reinterpret_cast<const char*>(&buffer()), sizeof(cl_mem)));
  return *this;
}

Launch& Launch::operator<<(Real number) {
  return backend_.is_single() ? *this << to_single(number.value) : *this << number.value;
}

Kernel& Launch::build(size_t parts) {
  const Limits& limits = backend_.limits();
  const std::string head = define("SINGLE", backend_.is_single() ? 1 : 0) +
                           define("PARTS", static_cast<Index>(parts)) +
                           define("SIDE", limits.side) + define("TILE_SHIFT", limits.tile_shift) +
                           define("LAYERED", backend_.is_layered() ? 1 : 0) + generated_;
  const auto source = [&] {
    std::string text = define("IS_GPU", limits.is_gpu ? 1 : 0) + head +
                       host::kernel_file("core/real.cl") + host::kernel_file("core/tiles.cl");
    for (const char* file : files_) text += host::kernel_file(file);
    return text;
  };
  const char* options =
      backend_.is_single() ? "-cl-std=CL1.2 -w -cl-single-precision-constant" : "-cl-std=CL1.2 -w";
  return backend_.device().kernel(kernel_ + head, kernel_, source, options);
}

void Launch::run(Index groups, const Work& work) {
  if (groups == 0) return;
  if (trial_) require_usable(backend_.device().info(), backend_.device().id());
  const bool split = std::any_of(arguments_.begin(), arguments_.end(), [](const auto& argument) {
    const Block* matrix = std::get_if<Block>(&argument);
    return matrix != nullptr && tiled(*matrix).parts.size() > 1;
  });
  const size_t parts = split || backend_.guard().wants_split(kernel_) ? kMostParts : 1;
  Kernel& kernel = build(parts);
  if (!kernel.fits) throw GroupTooLarge(kernel);
  if (backend_.only_builds()) return;
  backend_.guard().admit(kernel, parts > 1, trial_);

  cl_uint position = 0;
  const auto set = [&](size_t bytes, const void* value) {
    check(clSetKernelArg(kernel.handle(), position++, bytes, value), "passing arguments");
  };
  for (const auto& argument : arguments_) {
    if (const auto* bytes = std::get_if<std::string>(&argument)) {
      set(bytes->size(), bytes->data());
      continue;
    }
    const auto& matrix = std::get<Block>(argument);
    const Layout layout = layout_of(matrix);
    const auto& buffers = tiled(matrix).parts;
    set(sizeof layout, &layout);
    const cl_long layer_cells = tiled(matrix).layer_cells;
    if (backend_.is_layered()) set(sizeof layer_cells, &layer_cells);
    for (size_t part = 0; part < parts; ++part) {
      set(sizeof(cl_mem), &as_buffer(buffers[std::min(part, buffers.size() - 1)])());
    }
  }
  backend_.device().enqueue(kernel, groups, backend_.layers(), work,
                            kSecondsToLaunch + backend_.seconds_for(work));
}

}  // namespace gpugp::opencl
