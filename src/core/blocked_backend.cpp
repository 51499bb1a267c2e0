#include "core/blocked_backend.h"

#include <algorithm>

#include "core/evaluate.h"

namespace gpugp {
namespace {

Product subtract(const Block& c, const Block& a, const Block& b, Accuracy accuracy) {
  return {c, a, b, -1, true, accuracy};
}

// For x inverse(t). Only a forward solve with a factor runs along the factor's rows.
Accuracy accuracy_for(const Block& t, Triangle part) {
  const bool is_forward = t.is_transposed() && part == Triangle::Upper;
  return is_forward && t.storage()->is_cholesky_factor ? Accuracy::ByRow : Accuracy::ByCell;
}

}  // namespace

Index BlockedBackend::side_for(const Product& product, Cut cut) {
  return cut == Cut::Rows      ? product.c.rows()
         : cut == Cut::Columns ? product.c.cols()
                               : product.depth();
}

BlockedBackend::Cut BlockedBackend::longest_side(const Product& product, bool rows, bool columns,
                                                 bool depth) const {
  const Index down = rows ? product.c.rows() : 0;
  const Index across = columns ? product.c.cols() : 0;
  const Index deep = depth ? product.depth() : 0;
  const Index longest = std::max({down, across, deep});
  if (longest <= block_size()) return Cut::None;
  if (longest == deep) return Cut::Depth;
  return longest == across ? Cut::Columns : Cut::Rows;
}

void BlockedBackend::set_identity(const Block& square) {
  assign(square, with_view(constant(*this, square.rows(), square.rows(), 1), View::Diagonal));
}

Block BlockedBackend::upper_identity(Index size) {
  Block upper = allocate(size, size, Packing::Upper);
  set_identity(upper);
  return upper;
}

void BlockedBackend::multiply(const Product& product) {
  const auto& [c, a, b, alpha, accumulate, accuracy] = product;
  if (c.is_transposed()) return multiply({c.t(), b.t(), a.t(), alpha, accumulate, accuracy});
  if (c.is_zero()) return;
  if (a.is_zero() || b.is_zero()) {
    if (!accumulate) fill(c, 0);
    return;
  }
  if (multiply_thin(product)) return;
  const Cut cut = choose_cut(product);
  if (cut == Cut::None) return multiply_block(product);
  multiply_in_two(product, cut, halve(side_for(product, cut), block_size()));
}

void BlockedBackend::multiply_in_two(const Product& product, Cut cut, Index middle) {
  const auto& [c, a, b, alpha, accumulate, accuracy] = product;
  const Index size = side_for(product, cut);
  for (const auto& [from, count] : {std::pair{Index{0}, middle}, {middle, size - middle}}) {
    if (cut == Cut::Rows) {
      multiply(
          {c.rows_from(from, count), a.rows_from(from, count), b, alpha, accumulate, accuracy});
    } else if (cut == Cut::Columns) {
      multiply(
          {c.cols_from(from, count), a, b.cols_from(from, count), alpha, accumulate, accuracy});
    } else {
      multiply({c, a.cols_from(from, count), b.rows_from(from, count), alpha,
                accumulate || from > 0, accuracy});
    }
  }
}

void BlockedBackend::solve_right(const Block& x, const Block& t, Triangle part) {
  solve(x, t, part, accuracy_for(t, part));
}

void BlockedBackend::solve(const Block& x, const Block& t, Triangle part, Accuracy accuracy) {
  if (x.is_zero() || solve_thin(x, t, part)) return;
  const Index first = std::max<Index>(0, -x.band().last);
  const Index end = std::min(x.rows(), x.cols() - x.band().first);
  if (end - first < x.rows()) return solve(x.rows_from(first, end - first), t, part, accuracy);
  if (solve_panel(x, t, part)) return;
  if (t.rows() <= block_size()) return solve_block(x, t, part);

  const auto [t11, t21, t12, t22] = Quarters(t);
  const Block x1 = x.cols_from(0, t11.cols()), x2 = x.cols_from(t11.cols(), t22.cols());
  if (is_lower(part)) {
    solve(x2, t22, part, accuracy);
    multiply(subtract(x1, x2, t21, accuracy));
    solve(x1, t11, part, accuracy);
  } else {
    solve(x1, t11, part, accuracy);
    multiply(subtract(x2, x1, t12, accuracy));
    solve(x2, t22, part, accuracy);
  }
}

// Halves the columns, and keeps each half as tall as the matrix: three steps a block in all.
void BlockedBackend::cholesky(const Block& a) {
  if (a.is_empty()) return;
  a.storage()->is_cholesky_factor = true;
  if (factor_panel(a)) return;
  const Index size = a.cols();
  if (size <= block_size()) {
    const Block top = a.rows_from(0, size);
    factor_block(top);
    if (a.rows() <= block_size()) return;
    return solve_block(a.rows_from(block_size(), a.rows() - block_size()), top.t(),
                       Triangle::Upper);
  }
  const Index middle = halve(size, block_size());
  const Block below = a.sub(middle, 0, a.rows() - middle, middle);
  const Block right = a.sub(middle, middle, a.rows() - middle, size - middle);
  cholesky(a.cols_from(0, middle));
  multiply(subtract(right, below, below.rows_from(0, size - middle).t(), Accuracy::ByRow));
  cholesky(right);
}

// At small sizes a second half costs less than the moves of inverting in place. Free memory has no
// say, since the two ways round differently.
bool BlockedBackend::inverts_aside(Index size) {
  return piece_shape(size).width >= size &&
         pool().use().limit > 32 * cells(size, size) * sizeof(double);
}

Block BlockedBackend::cholesky_with_inverse(const Block& a) {
  const Index size = a.cols();
  const bool has_room = pool().use().in_use < pool().use().limit / 2;
  if (size <= block_size() || !inverts_aside(size) || !has_room || !idles_on(a)) {
    cholesky(a);
    return {};
  }
  Block upper = upper_identity(size);
  a.storage()->is_cholesky_factor = true;
  if (!factor_and_solve_panel(a, upper)) {
    cholesky(a);
    solve_right(upper, a.rows_from(0, size).t(), Triangle::Upper);
  }
  return upper;
}

// Solves U L' = I. In place, U(i, j) may need the memory of L(j, i), so each part of L is moved
// aside for its one use.
Block BlockedBackend::invert_transposed(const Block& lower) {
  const Index size = lower.rows();
  if (size == 0) return upper_twin(lower);
  if (inverts_aside(size)) {
    Block upper = upper_identity(size);
    solve_right(upper, lower.t(), Triangle::Upper);
    return upper;
  }
  const Index half = round_up(ceil_divide(size, 2), block_size());
  const auto [length, width] = piece_shape(size);
  const Inversion inversion{lower, upper_twin(lower),
                            allocate(std::min(half, width), std::min(half, length), Packing::Full)};
  invert_columns(inversion, 0, size);
  return inversion.upper;
}

void BlockedBackend::invert_columns(const Inversion& inversion, Index first, Index count) {
  const auto& [lower, upper, panel] = inversion;
  const Accuracy accuracy = accuracy_for(lower.t(), Triangle::Upper);
  const auto stage = [&, &panel = panel](const Block& part) {
    Block staged = panel.sub(0, 0, part.rows(), part.cols());
    move(staged, part);
    return staged;
  };
  const Index end = first + count;
  if (count <= panel.rows()) {
    const Block own = stage(lower.sub(first, first, count, count));
    set_identity(upper.sub(first, first, count, count));
    return solve(upper.sub(0, first, end, count), own.t(), Triangle::Upper, accuracy);
  }
  const Index width = halve(count, block_size()), middle = first + width;
  invert_columns(inversion, first, width);
  for (Index from = middle; from < end; from += panel.rows()) {
    const Index cols = std::min(panel.rows(), end - from);
    // From the left, since a piece's product fills the memory of it and of those before it.
    for (Index k = first; k < middle; k += panel.cols()) {
      const Index depth = std::min(panel.cols(), middle - k);
      const Block staged = stage(lower.sub(from, k, cols, depth));
      multiply(subtract(upper.sub(0, from, k + depth, cols), upper.sub(0, k, k + depth, depth),
                        staged.t(), accuracy));
    }
  }
  invert_columns(inversion, middle, end - middle);
}

}  // namespace gpugp
