#include "core/spectral_steps.h"

#include <algorithm>

#include "core/evaluate.h"
#include "opencl/launch.h"

namespace gpugp::opencl {
namespace {

struct Column {
  cl_int size, tiles, c, unused;
};

class DeviceSteps final : public SpectralSteps {
 public:
  explicit DeviceSteps(OpenClBackend& backend) : backend_(backend) {}

  void reduce_panel(const Block& a, const Block& panel, const Block& bands) override {
    const Index size = a.rows(), tile = backend_.block_size(), tiles = ceil_divide(size, tile);
    const Index length = (tiles + 2) * tile, strip = Index{2} * backend_.limits().side;
    const Block parts = backend_.allocate(length, tiles, Packing::Full);
    const Pool::Buffer x = backend_.take_reals(length), y = backend_.take_reals(length);
    const Pool::Buffer squares = backend_.take_reals(length / strip);
    const Pool::Buffer products = backend_.take_reals(length / strip);
    // Items may read x one tile past its padding, and then do not use what they read.
    for (Index c = -1; c < std::min(tile, size - 1); ++c) {
      const auto start = [&](const char* kernel) {
        Launch launch(backend_, kernel,
                      {"core/group_sum.cl", "linalg/both_ways.cl", "linalg/tridiagonal.cl"});
        launch << Column{static_cast<cl_int>(size), static_cast<cl_int>(tiles),
                         static_cast<cl_int>(c), 0}
               << a << panel;
        return launch;
      };
      const auto with_vectors = [&](Launch& launch) -> Launch& {
        return launch << bands << as_buffer(x) << as_buffer(y) << as_buffer(squares)
                      << as_buffer(products);
      };
      if (c >= 0) {
        const Index groups = tiles * (tiles + 1) / 2 + 2 * tiles;
        const double read = cells(groups, tile * tile);
        (start("multiply_column") << parts << as_buffer(x))
            .run(groups, {"multiply column", 4 * read, read * backend_.real_bytes()});
        with_vectors(start("form_reflection") << parts).run(length / strip, {"form reflection"});
      }
      Launch finish = start("finish_column");
      with_vectors(finish).run(tiles * tile / strip, {"finish column"});
    }
  }

  Block secular_roots(const Block& poles, const Block& weights, double reach) override {
    const Index count = poles.rows();
    Block roots = copy_of(constant(backend_, count, 2, 0), Packing::Full);
    // A division for each pole and each bit.
    const double flops_each = 20 * cells(count, 8 * backend_.real_bytes());
    const Index most = 1 + static_cast<Index>(OpenClBackend::kSecondsPerLaunch *
                                              backend_.flops_per_second() / flops_each);
    for (Index first = 0; first < count; first += most) {
      const Index groups = std::min(most, count - first);
      Launch launch(backend_, "secular_root", {"core/group_sum.cl", "linalg/secular.cl"});
      launch << static_cast<cl_int>(count) << static_cast<cl_int>(first) << Real{reach} << poles
             << weights << roots;
      launch.run(groups, {"secular roots", flops_each * static_cast<double>(groups)});
    }
    return roots;
  }

  void rotate_columns(const Block& x, const Block& rotations) override {
    Launch launch(backend_, "rotate_columns", {"core/group_sum.cl", "linalg/secular.cl"});
    launch << static_cast<cl_int>(x.rows()) << static_cast<cl_int>(rotations.cols()) << x
           << rotations;
    const double pairs = cells(x.rows(), rotations.cols());
    launch.run(ceil_divide(x.rows(), Index{backend_.limits().side} * backend_.limits().side),
               {"rotate columns", 6 * pairs, 4 * pairs * backend_.real_bytes()});
  }

 private:
  OpenClBackend& backend_;
};

}  // namespace

std::unique_ptr<SpectralSteps> OpenClBackend::spectral_steps() {
  return std::make_unique<DeviceSteps>(*this);
}

}  // namespace gpugp::opencl
