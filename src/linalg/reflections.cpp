#include "linalg/reflections.h"

#include <algorithm>

#include "core/evaluate.h"

namespace gpugp {
namespace {

// Wider panels make deeper products, and cost more to prepare.
Index panel_for(const Block& x) {
  const Index unit = x.backend().block_size();
  return x.rows() > 16 * unit ? 4 * unit : unit;
}

// The reflections U multiply to I - U inverse(S) U', where S is the upper half of U'U with its
// diagonal halved (Joffrain and others, 2006).
void reflect_rows(const Block& x, const Expr& vectors, bool by_transpose) {
  Backend& backend = x.backend();
  const Block u = copy_of(vectors, Packing::Full);
  const Block turned = copy_of(read(u.t()), Packing::Full);
  const Block s = backend.allocate(u.cols(), u.cols(), Packing::Lower);
  backend.multiply({s, turned, turned.t()});
  const Expr products = read(s), one = constant_like(products, 1);
  const Expr halved = apply(Function::cell_ifelse, {products, 0.5 * products, one});
  assign(s, apply(Function::cell_ifelse, {with_view(one, View::Diagonal), halved, products}));

  const Block w = backend.allocate(x.rows(), u.cols(), Packing::Full);
  backend.multiply({w, x, turned.t()});
  backend.solve_right(w, by_transpose ? s : s.t(),
                      by_transpose ? Triangle::Lower : Triangle::Upper);
  backend.multiply({x, w, u.t(), -1, true});
}

// If `is_lower`, the product is by Q' and x is zero above its diagonal, so that each panel has
// fewer rows to change.
void reflect_by_panels(const Block& x, const Expr& vectors, bool by_transpose, bool is_lower) {
  if (x.is_empty()) return;
  const Index width = panel_for(x), panels = ceil_divide(vectors->cols, width);
  for (Index step = 0; step < panels; ++step) {
    const Index first = (by_transpose ? panels - 1 - step : step) * width;
    const Index length = vectors->rows - first, top = is_lower ? first : 0;
    if (top >= x.rows()) continue;
    reflect_rows(x.sub(top, first, x.rows() - top, length),
                 slice(vectors, first, first, length, std::min(width, vectors->cols - first)),
                 by_transpose);
  }
}

Expr with_diagonal(const Expr& x, const Expr& diagonal) {
  return overlay(x, diagonal, IndexMap::rows(), {0, 1, -1});
}

}  // namespace

void Reflections::multiply_rows(const Block& x, bool by_transpose) const {
  reflect_by_panels(x, vectors, by_transpose, false);
}

Expr Reflections::times(const Expr& y, bool transposed) const {
  require_same_backend(*vectors->backend, *y->backend);
  const Block turned = copy_of(transpose(y), Packing::Full);
  multiply_rows(turned, !transposed);
  return read(turned.t());
}

Expr Reflections::columns(Index count) const {
  Backend& backend = *vectors->backend;
  const Expr identity =
      with_diagonal(constant(backend, count, vectors->rows, 0), constant(backend, count, 1, 1));
  const Block turned = copy_of(identity, Packing::Full);
  reflect_by_panels(turned, vectors, true, true);
  return read(turned.t());
}

Reflections Householder::q() const {
  const Expr below = with_view(slice(compact, 0, 0, compact->rows, leads->rows), View::Lower);
  return {with_diagonal(below, leads)};
}

Expr Householder::r() const {
  const Expr top = slice(compact, 0, 0, leads->rows, compact->cols);
  return read(copy_of(with_view(top, View::Upper), Packing::Full));
}

Householder householder_qr(const Expr& a) {
  Backend& backend = *a->backend;
  const Index steps = std::min(a->rows, a->cols), unit = backend.block_size();
  const Block turned = copy_of(transpose(a), Packing::Full);
  const Block leads = copy_of(constant(backend, steps, 1, 0), Packing::Full);
  for (Index first = 0; first < steps; first += unit) {
    const Index length = a->rows - first, width = std::min(unit, a->cols - first);
    const Block own = turned.sub(first, first, width, length).t();
    const Block own_leads = leads.rows_from(first, std::min(unit, steps - first));
    const Block panel = copy_of(read(own), Packing::Full);
    backend.reflect_columns(panel, own_leads);
    assign(own, read(panel));
    const Block rest = turned.sub(first + width, first, a->cols - first - width, length);
    Householder{read(panel), read(own_leads)}.q().multiply_rows(rest, false);
  }
  return {read(turned.t()), read(leads)};
}

}  // namespace gpugp
