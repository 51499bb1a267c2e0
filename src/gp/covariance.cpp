#include "gp/covariance.h"

#include <algorithm>

#include "core/evaluate.h"

namespace gpugp {

Block as_points(const Expr& x) {
  const bool upright =
      x->kind == Node::Kind::Stored && x->view == View::Full && !x->block.is_transposed();
  return upright ? x->block : copy_of(x, Packing::Full);
}

Expr covariance_matrix(const Covariance& covariance, const Expr& x, const Expr& x2) {
  Backend& backend = *x->backend;
  if (x2) require_same_backend(backend, *x2->backend);
  const Block k =
      backend.allocate(x->rows, x2 ? x2->rows : x->rows, x2 ? Packing::Full : Packing::Lower);
  const Block points = as_points(x);
  if (!k.is_empty()) {
    backend.covariance(k, {covariance, points, x2 ? as_points(x2) : points}, {}, std::nullopt);
  }
  return read(k.mirrored(!x2));
}

Index panel_width(const Backend& backend, Index rows, Index cols) {
  const Index unit = backend.block_size();
  // Small matrices go in one piece; large ones take a small share of their own memory.
  return std::min(cols, rows <= 32 * unit ? 32 * unit : 8 * unit);
}

std::vector<double> covariance_adjoint(const CovarianceBlock& block, const Expr& bar,
                                       bool symmetric) {
  Backend& backend = block.x.backend();
  require_same_backend(backend, *bar->backend);
  const Block sums =
      copy_of(constant(backend, CovarianceSums::count(block.covariance), 1, 0), Packing::Full);
  if (bar->is_empty()) return download(read(sums));

  const Expr weights = symmetric ? keep_small(bar + transpose(bar)) : bar;
  const Index width = panel_width(backend, bar->rows, bar->cols);
  const Block panel =
      backend.allocate(bar->rows, width, symmetric ? Packing::Lower : Packing::Full);
  for (Index col = 0; col < bar->cols; col += width) {
    const Index row = symmetric ? col : 0;
    const Block part = panel.sub(0, 0, bar->rows - row, std::min(width, bar->cols - col));
    assign(part, slice(weights, row, col, part.rows(), part.cols()));
    backend.covariance_adjoint(sums,
                               {block.covariance, block.x.rows_from(row, part.rows()),
                                block.x2.rows_from(col, part.cols())},
                               {part, {}, {}});
  }
  return download(read(sums));
}

}  // namespace gpugp
