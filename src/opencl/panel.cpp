// Factors and solves many tiles wide in one launch, where the matrix units are in use.
#include <algorithm>

#include "core/evaluate.h"
#include "opencl/passes.h"
#include "opencl/relay.h"
#include "opencl/tile_product.h"
#include "opencl/trials.h"

namespace gpugp::opencl {
namespace {

// Wider panels are halved, since the plain product shares its operands in cache better.
constexpr Index kWidestPanel = 4096;

// Without panels, the launches take longer than the arithmetic up to this many tiles wide.
constexpr Index kIdleTiles = 4;

// The factor's chain sets the pace, so its tiles should start well ahead of the inverse's.
constexpr Index kUpperLag = 8;

struct PanelArguments {
  cl_long rows;
  cl_int size, x_first, factors, unit_diagonal, upper_tiles, upper_lag;
};

// x = x inverse(lower)', and likewise `upper`, if given. With no `lower`, that is the factor of the
// top of x.
struct Panel {
  Block x, lower = {}, upper = {};
  bool is_unit = false;
};

// Rows of a triangle that are not there, or are not solved in full, save a third of a cube.
double panel_flops(const Block& x) {
  if (x.is_empty()) return 0;
  const auto size = static_cast<double>(x.cols());
  const double missing = x.is_dense() ? 0 : 2 * size / 3;
  return std::max(size / 3, static_cast<double>(x.rows()) - missing) * size * size;
}

void launch_panel(OpenClBackend& backend, const Panel& panel) {
  const auto& [x, lower, upper, is_unit] = panel;
  const bool factors = lower.is_empty();
  const Index tile = backend.block_size(), upper_tiles = ceil_divide(upper.rows(), tile);
  const Index down = ceil_divide(x.rows(), tile) + upper_tiles;
  const Index lag = upper.is_empty() ? 0 : kUpperLag;
  const bool streams = backend.streams_tiles();
  std::vector<const char*> files{"linalg/product/matrix_units.cl", "linalg/solve_panel.cl"};
  if (streams) files.insert(files.begin() + 1, "linalg/product/matrix_stream.cl");
  const Pool::Buffer counts =
      take_filled(backend, (1 + down * backend.layers()) * Index{sizeof(cl_int)}, 0);

  Launch launch(backend, "solve_panel", files,
                define("BLOCK", tile) + define("WARP_ROWS", 16) + define("WARP_COLS", tile) +
                    define("MATRIX_ROWS", backend.matrix_rows()) +
                    define("STREAMS", streams ? 1 : 0));
  if (backend.is_layered()) launch.checked_by(trials::panel(tile));
  launch << PanelArguments{x.rows(),
                           static_cast<cl_int>(x.cols()),
                           TileBand(x).first,
                           cl_int{factors},
                           cl_int{is_unit},
                           static_cast<cl_int>(upper_tiles),
                           static_cast<cl_int>(lag)}
         << as_buffer(counts) << x << (factors ? x : lower) << (upper.is_empty() ? x : upper);
  launch.run(down * (ceil_divide(x.cols(), tile) + lag),
             {factors ? "factor panel" : "solve panel", panel_flops(x) + panel_flops(upper)});
}

// The factor of min(i, j), counted from 1, is all ones.
bool factors_exactly(OpenClBackend& backend) {
  const Index size = backend.block_size() + 20;
  std::vector<double> a(static_cast<size_t>(size * size));
  for (Index cell = 0; cell < size * size; ++cell) {
    a[cell] = static_cast<double>(1 + std::min(cell % size, cell / size));
  }
  const Block factor = upload(backend, a.data(), size, size, View::Lower)->block;
  launch_panel(backend, {factor});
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

bool OpenClBackend::is_panel(const Block& a) {
  return a.cols() <= kWidestPanel && is_ready(a) && a.band().last == 0 && uses_panels();
}

bool OpenClBackend::idles_on(const Block& a) {
  return a.cols() <= kIdleTiles * block_size() || is_panel(a);
}

bool OpenClBackend::factor_panel(const Block& a) { return factor_and_solve_panel(a, {}); }

bool OpenClBackend::factor_and_solve_panel(const Block& a, const Block& upper) {
  if (!is_panel(a)) return false;
  launch_panel(*this, {a, {}, upper});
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
    const Block rows = x.rows_from(row, std::min(height, x.rows() - row));
    launch_panel(*this, {rows, t.t(), {}, is_unit(part)});
  }
  return true;
}

}  // namespace gpugp::opencl
