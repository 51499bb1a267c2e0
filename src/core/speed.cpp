#include "core/speed.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "core/error.h"
#include "core/evaluate.h"

namespace gpugp {

double time_work(Backend& backend, double enough, const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 3 && best >= enough; ++run) {
    backend.wait();
    const Clock::time_point start = Clock::now();
    work();
    backend.wait();
    best = std::min(best, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return std::max(best, 1e-9);
}

double measure_products(Backend& backend) {
  constexpr double kEnoughSeconds = 0.01;
  double speed = 0, seconds = 0;
  try {
    for (Index size = 128; size <= 4096 && seconds < kEnoughSeconds; size *= 2) {
      const Block a = copy_of(constant(backend, size, size, 0.3), Packing::Full);
      const Product product{backend.allocate(size, size, Packing::Full), a, a.t()};
      seconds = time_work(backend, kEnoughSeconds, [&] { backend.multiply(product); });
      speed = std::max(speed, product.flops() / seconds);
    }
  } catch (const OutOfMemory&) {
    // The smaller sizes will have to do.
    if (speed == 0) throw DeviceError("it has no memory to spare");
  }
  return speed;
}

}  // namespace gpugp
