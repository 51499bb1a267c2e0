#include "linalg/eigen.h"

#include <algorithm>

#include "core/evaluate.h"
#include "core/spectral_steps.h"
#include "cpu/decompositions.h"
#include "linalg/reflections.h"
#include "linalg/scaling.h"
#include "linalg/tridiagonal.h"

namespace gpugp {
namespace {

// Gives the bands of T = Q'A Q, and leaves Q's reflections in the lower half `a`.
Tridiagonal reduce_to_bands(SpectralSteps& steps, const Block& a) {
  Backend& backend = a.backend();
  const Index size = a.rows(), unit = backend.block_size();
  const Block bands = copy_of(constant(backend, size, 2, 0), Packing::Full);
  const Block panels = backend.allocate(size, 3 * unit, Packing::Full);
  for (Index first = 0; first < size; first += unit) {
    const Index rows = size - first, width = std::min(unit, rows), rest = rows - width;
    const Block own = a.sub(first, first, rows, rows), panel = panels.rows_from(first, rows);
    fill(panel, 0);
    steps.reduce_panel(own, panel, bands.rows_from(first, width));
    assign(own.cols_from(0, width), slice(read(panel), 0, 0, rows, width));
    backend.multiply({own.sub(width, width, rest, rest), panel.sub(width, 0, rest, 2 * unit),
                      panel.sub(width, unit, rest, 2 * unit).t(), -1, true});
  }
  const std::vector<double> cells = download(read(bands));
  return {{cells.begin(), cells.begin() + size}, {cells.begin() + size, cells.end()}};
}

Spectrum spectrum_on_device(const Expr& a, bool with_vectors) {
  Backend& backend = *a->backend;
  const auto steps = backend.spectral_steps();
  const double unit = unit_of(a);
  const Block half =
      copy_of(apply(Function::cell_divide, {a, constant_like(a, unit)}), Packing::Lower);
  auto [values, rows] = tridiagonal_eigen(backend, reduce_to_bands(*steps, half), with_vectors);
  for (double& value : values) value *= unit;
  if (!with_vectors) return {values, nullptr};
  Reflections{read(half)}.multiply_rows(rows, true);
  return {values, read(rows.t())};
}

Spectrum spectrum_by_lapack(const Expr& a, bool with_vectors) {
  std::vector<double> cells = download(a);
  const std::vector<double> values = cpu::symmetric_eigenvalues(cells, a->rows, with_vectors);
  return {values, with_vectors ? upload(*a->backend, cells.data(), a->rows, a->rows) : nullptr};
}

}  // namespace

bool is_for_lapack(const Expr& a) {
  return a->rows <= a->backend->block_size() || !a->backend->spectral_steps();
}

Spectrum symmetric_eigen(const Expr& a, bool with_vectors) {
  const Spectrum found = (is_for_lapack(a) ? spectrum_by_lapack : spectrum_on_device)(
      with_view(a, View::Lower), with_vectors);
  std::vector<Index> order = rising_order(found.values);
  std::reverse(order.begin(), order.end());
  Spectrum sorted;
  for (const Index own : order) sorted.values.push_back(found.values[own]);
  if (!with_vectors) return sorted;
  const Expr vectors = found.vectors * across(found.vectors, standard_signs(found.vectors));
  sorted.vectors = read(copy_of(pick_columns(vectors, order), Packing::Full));
  return sorted;
}

}  // namespace gpugp
