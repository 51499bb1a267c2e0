#include "linalg/algebra.h"

#include <algorithm>

#include "core/error.h"
#include "core/evaluate.h"

namespace gpugp {
namespace {

bool has_zeros(const Expr& x) { return x->view != View::Full && x->view != View::Symmetric; }

// Zeros may be skipped only if what they would multiply is finite, since 0 * NA is NA.
Expr unless_finite_full(const Expr& x, const Expr& other) {
  return has_zeros(x) && !is_finite(other) ? with_view(x, View::Full) : x;
}

Expr scale_rows(const Expr& diagonal, const Expr& x) {
  return keep_small(as_columns(diagonal_of(diagonal), x->cols) * x);
}

Expr product_in(Packing packing, const Block& a, const Block& b) {
  const Block c = a.backend().allocate(a.rows(), b.cols(), packing);
  a.backend().multiply({c, a, b});
  return read(c);
}

}  // namespace

Expr multiply(const Expr& a, const Expr& b) {
  require_same_backend(*a->backend, *b->backend);
  const Expr left = unless_finite_full(a, b), right = unless_finite_full(b, a);
  if (left->view == View::Diagonal) return scale_rows(left, right);
  if (right->view == View::Diagonal) return transpose(scale_rows(right, transpose(left)));
  Packing packing = Packing::Full;
  if (left->view == right->view && has_zeros(left)) {
    packing = left->view == View::Lower ? Packing::Lower : Packing::Upper;
  }
  return product_in(packing, as_block(left), as_block(right));
}

Expr lower_product(const Expr& a, const Expr& b) {
  require_same_backend(*a->backend, *b->backend);
  return product_in(Packing::Lower, as_block(a), as_block(b));
}

Expr gram(const Expr& a) {
  const Expr operand = unless_finite_full(a, a);
  if (operand->view == View::Diagonal) return multiply(operand, operand);
  const Block block = as_block(operand);
  return with_view(product_in(Packing::Lower, block, block.t()), View::Symmetric);
}

double log_diagonal_sum(const Block& factor) {
  const Expr logs = apply(Function::cell_log, {diagonal_of(read(factor))});
  const double sum = reduce_to_number(logs, formulas::kSum);
  if (std::isfinite(sum)) return sum;
  const std::optional<Cell> failure = first_failure(apply(Function::cell_is_finite, {logs}));
  throw NotPositiveDefinite(failure ? failure->row + 1 : factor.rows());
}

Expr cholesky(const Expr& a) {
  const Block factor = copy_of(a, Packing::Lower);
  a->backend->cholesky(factor);
  log_diagonal_sum(factor);
  Expr result = read(factor);
  result->known_finite = true;  // any other cell would have spread to the diagonal
  return result;
}

Expr triangular_inverse(const Expr& t) {
  if (t->view == View::Diagonal) {
    const Expr reciprocals = apply(Function::cell_divide, {constant_like(t, 1), t});
    return keep_small(with_view(reciprocals, View::Diagonal));
  }
  if (t->view == View::Upper) return transpose(triangular_inverse(transpose(t)));
  return read(t->backend->invert_transposed(copy_of(t, Packing::Lower)).t());
}

Expr triangular_solve(const Expr& t, const Expr& x, Triangle part) {
  require_same_backend(*t->backend, *x->backend);
  const View half = is_lower(part) ? View::Lower : View::Upper;
  if (x->is_empty()) return with_view(x, View::Full);
  if (t->view == View::Diagonal && is_finite(t) && is_finite(x)) {
    return multiply(triangular_inverse(t), x);
  }
  // A symmetric block stands for both halves, whichever it stores.
  Block triangle = as_block(t);
  if (triangle.is_mirrored()) {
    triangle = is_lower(part) ? triangle.mirrored(false) : triangle.mirrored(false).t();
  } else if (!triangle.is_dense() && t->view != half) {
    triangle = as_block(with_view(with_view(t, View::Full), half));
  }
  // The rows of x' are independent, and a triangular x of the same half stays so.
  const bool keeps_half = x->view == half && is_finite(t) && is_finite(x);
  const Packing packing = !keeps_half      ? Packing::Full
                          : is_lower(part) ? Packing::Upper
                                           : Packing::Lower;
  const Block turned = copy_of(transpose(x), packing);
  t->backend->solve_right(turned, triangle.t(), is_lower(part) ? Triangle::Upper : Triangle::Lower);
  return read(turned.t());
}

Expr replace_cells(const Expr& x, const Expr& cells) {
  require_same_backend(*x->backend, *cells->backend);
  const Block result = copy_of(x, Packing::Full);
  x->backend->scatter(result, as_block(cells));
  return read(result);
}

}  // namespace gpugp
