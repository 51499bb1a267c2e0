// Fits the kernels to what the driver can really run, and the launches to its measured speed.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/speed.h"
#include "opencl/launch.h"

namespace gpugp::opencl {

// Tiles depend on the size of work-groups, so that must be settled before any matrix is made.
std::unique_ptr<OpenClBackend> OpenClBackend::open(Device& device, Precision precision) {
  const Device::Aside aside(device);
  const auto measured = [&](const Limits& limits) {
    auto backend = std::make_unique<OpenClBackend>(device, precision, limits);
    backend->measure_arithmetic();
    return backend;
  };
  const Limits limits(device.handle());
  // A CPU spills what does not fit in registers, and so does NVIDIA's compiler.
  if (limits.side == Limits::kSmallSide || !limits.is_gpu ||
      compute_capability(device.handle()) > 0) {
    return measured(limits);
  }
  try {
    OpenClBackend(device, precision, limits).build_heaviest_kernels();
    return measured(limits);
  } catch (const GroupTooLarge&) {
    return measured(Limits(device.handle(), true));
  }
}

// Those of a Cholesky factorisation, for few tiles and for many.
void OpenClBackend::build_heaviest_kernels() {
  only_builds_ = true;
  const Index tile = block_size();
  const Block a = allocate(tile, tile, Packing::Full);
  factor_block(a);
  for (const Index compute_units : {limits_.compute_units, Index{1}}) {
    limits_.compute_units = compute_units;
    solve_block(a, a, Triangle::Upper);
    multiply_block({a, a, a.t()});
  }
}

void OpenClBackend::measure_arithmetic() {
  constexpr Index kChains = 16;
  constexpr double kEnoughSeconds = 0.004;
  const Index groups = limits_.compute_units * (limits_.is_gpu ? 8 : 1);
  const Pool::Buffer unused = pool().take(sizeof(double));
  double seconds = 0, flops = 0;
  for (cl_int rounds = 1; seconds < kEnoughSeconds && rounds < 1 << 24; rounds *= 2) {
    flops = 2 * cells(groups * limits_.side * limits_.side, kChains * rounds);
    seconds = time_work(*this, kEnoughSeconds, [&] {
      Launch launch(*this, "arithmetic", {"core/arithmetic.cl"}, define("CHAINS", kChains));
      (launch << rounds << Real{0.5} << as_buffer(unused)).run(groups, {"arithmetic"});
    });
  }
  // Real kernels fall well short of that, most of all on a CPU. Cuts can change a sum's last bits,
  // so the rate is rounded to one that seldom differs between sessions.
  const double cautious = flops / seconds / (limits_.is_gpu ? 1.5 : 8);
  flops_per_second_ = std::max(flops_per_second_, std::exp2(std::floor(std::log2(cautious))));
}

void OpenClBackend::with_limits(const Limits& limits, const std::function<void()>& body) {
  const Limits usual = std::exchange(limits_, limits);
  try {
    body();
  } catch (...) {
    limits_ = usual;
    throw;
  }
  limits_ = usual;
}

void OpenClBackend::with_fitting_groups(const std::function<void()>& body) {
  try {
    body();
  } catch (const GroupTooLarge&) {
    if (limits_.side == Limits::kSmallSide) throw;
    Limits narrow = limits_;
    narrow.side = Limits::kSmallSide;
    with_limits(narrow, body);
  }
}

}  // namespace gpugp::opencl
