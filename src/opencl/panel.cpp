// Factors and solves many tiles wide in one launch, where the matrix units are in use.
#include <algorithm>

#include "core/evaluate.h"
#include "opencl/passes.h"
#include "opencl/relay.h"
#include "opencl/tile_product.h"

namespace gpugp::opencl {
namespace {

// Wider panels are halved, since the plain product shares its operands in cache better.
constexpr Index kWidestPanel = 4096;

struct Panel {
  cl_long rows;
  cl_int size, x_first, factors, unit_diagonal;
};

// Rows of a triangle that are not there, or are not solved in full, save a third of a cube.
double flops_of(const Block& x) {
  const auto size = static_cast<double>(x.cols());
  const double missing = x.is_dense() ? 0 : 2 * size / 3;
  return std::max(size / 3, static_cast<double>(x.rows()) - missing) * size * size;
}

// x = x inverse(lower)'. With no `lower`, that is the factor of the top of x.
void launch_panel(OpenClBackend& backend, const Block& x, const Block& lower = {},
                  bool is_unit = false) {
  const bool factors = lower.is_empty();
  const Index tile = backend.block_size(), down = ceil_divide(x.rows(), tile);
  const Pool::Buffer counts = take_filled(backend, (1 + down) * Index{sizeof(cl_int)}, 0);

  Launch launch(backend, "solve_panel", {"matrix_units.cl", "solve_panel.cl"},
                define("BLOCK", tile) + define("WARP_ROWS", 16) + define("WARP_COLS", tile) +
                    define("MATRIX_ROWS", backend.matrix_rows()));
  launch << Panel{x.rows(), static_cast<cl_int>(x.cols()), TileBand(x).first, cl_int{factors},
                  cl_int{is_unit}}
         << as_buffer(counts) << x << (factors ? x : lower);
  launch.run(down * ceil_divide(x.cols(), tile),
             {factors ? "factor panel" : "solve panel", flops_of(x)});
}

// The factor of min(i, j), counted from 1, is all ones.
bool factors_exactly(OpenClBackend& backend) {
  const Index size = backend.block_size() + 20;
  std::vector<double> a(static_cast<size_t>(size * size));
  for (Index cell = 0; cell < size * size; ++cell) {
    a[cell] = static_cast<double>(1 + std::min(cell % size, cell / size));
  }
  const Block factor = upload(backend, a.data(), size, size, View::Lower)->block;
  launch_panel(backend, factor);
  a = download(read(factor));
  return std::count(a.begin(), a.end(), 1) == size * (size + 1) / 2;
}

}  // namespace

// With residues in use, the flops belong in products.
bool OpenClBackend::uses_panels() {
  if (matrix_rows() == 0 || prefers_residues()) return false;
  if (!panels_are_right_)
    panels_are_right_ = passes(device_, [&] { return factors_exactly(*this); });
  return *panels_are_right_;
}

bool OpenClBackend::factor_panel(const Block& a) {
  if (a.cols() > kWidestPanel || !is_ready(a) || a.band().last != 0 || !uses_panels()) return false;
  launch_panel(*this, a);
  return true;
}

bool OpenClBackend::solve_panel(const Block& x, const Block& t, Triangle part) {
  const bool fits = t.rows() <= kWidestPanel && !is_lower(part) && is_ready(x) && is_ready(t.t()) &&
                    x.band().last >= x.cols() - 1 && t.band().last >= t.cols() - 1;
  if (!fits || !uses_panels()) return false;
  const auto most_tiles =
      static_cast<Index>(most_flops(*this) / cells(t.rows(), t.rows())) / block_size();
  const Index height = std::max<Index>(1, most_tiles) * block_size();
  for (Index row = 0; row < x.rows(); row += height) {
    launch_panel(*this, x.rows_from(row, std::min(height, x.rows() - row)), t.t(), is_unit(part));
  }
  return true;
}

}  // namespace gpugp::opencl
