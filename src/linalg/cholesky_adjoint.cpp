#include "linalg/cholesky_adjoint.h"

#include "core/evaluate.h"
#include "linalg/algebra.h"

namespace gpugp {
namespace {

// On entry `bar` is the factor's adjoint. On return it holds G + G', for G the matrix's adjoint,
// which is the form that the enclosing step needs. This is Murray (2016), by halves.
void reverse_cholesky(const Block& factor, const Block& bar) {
  Backend& backend = factor.backend();
  if (factor.rows() <= backend.block_size()) {
    // G + G' = inverse(L)' S inverse(L), where S mirrors the lower half of L' bar.
    const Block half = backend.allocate(bar.rows(), bar.cols(), Packing::Lower);
    backend.multiply({half, factor.t(), bar});
    const Block whole = copy_of(read(half.mirrored()), Packing::Full);
    backend.solve_right(whole, factor, Triangle::Lower);
    backend.solve_right(whole.t(), factor, Triangle::Lower);
    return assign(bar, read(whole));
  }
  const Quarters l(factor), g(bar);
  reverse_cholesky(l.bottom_right, g.bottom_right);
  backend.multiply({g.bottom_left, g.bottom_right.mirrored(), l.bottom_left, -1, true});
  backend.solve_right(g.bottom_left, l.top_left, Triangle::Lower);
  backend.multiply({g.top_left, g.bottom_left.t(), l.bottom_left, -1, true});
  reverse_cholesky(l.top_left, g.top_left);
}

// From G + G' to G.
Expr with_half_diagonal(const Block& bar) {
  assign(bar, read(bar) - 0.5 * with_view(read(bar), View::Diagonal));
  return read(bar);
}

}  // namespace

Expr cholesky_adjoint(const Expr& factor, const Expr& factor_bar) {
  require_same_backend(*factor->backend, *factor_bar->backend);
  const Block lower = as_block(factor);
  const Block bar = copy_of(factor_bar, Packing::Lower);
  if (bar.is_empty()) return read(bar);
  reverse_cholesky(lower, bar);
  return with_half_diagonal(bar);
}

Expr adjoint_of_terms(const Expr& factor, double scale, const Expr& pair) {
  Backend& backend = *factor->backend;
  const Index size = factor->rows, rank = pair->cols / 2;
  const Block bar = backend.allocate(size, size, Packing::Lower);
  if (scale == 0) {
    fill(bar, 0);
  } else {
    const Block upper = backend.invert_transposed(copy_of(factor, Packing::Lower));
    backend.multiply({bar, upper, upper.t(), scale, false, Accuracy::ByRow});
  }
  if (rank > 0) {
    const Expr solved = triangular_solve(transpose(factor), pair, Triangle::Upper);
    const auto side = [&](Index first) {
      return copy_of(slice(solved, 0, first, size, rank), Packing::Full);
    };
    backend.multiply({bar, side(0), side(rank).t(), -1, true});
  }
  return with_half_diagonal(bar);
}

}  // namespace gpugp
