#include "core/blocked_backend.h"

namespace gpugp {

void BlockedBackend::lu(const Block& a, const Block& order) {
  if (!a.is_empty()) lu_columns(a, order, 0, a.cols());
}

// Pivots swap whole rows at once, so the halves need no swaps between them.
void BlockedBackend::lu_columns(const Block& a, const Block& order, Index first, Index count) {
  if (count <= block_size()) return pivot_block(a, order, first, count);
  const Index left = halve(count, block_size()), right = count - left, middle = first + left;
  const Index below = a.rows() - middle;
  const Block u12 = a.sub(first, middle, left, right);
  lu_columns(a, order, first, left);
  solve_right(u12.t(), a.sub(first, first, left, left).t(), Triangle::UnitUpper);
  multiply({a.sub(middle, middle, below, right), a.sub(middle, first, below, left), u12, -1, true});
  lu_columns(a, order, middle, right);
}

}  // namespace gpugp
