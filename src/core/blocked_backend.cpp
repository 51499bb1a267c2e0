#include "core/blocked_backend.h"

#include <algorithm>

#include "core/evaluate.h"

namespace gpugp {
namespace {

// The inverse stages this many blocks of rows at a time, by half the columns.
constexpr Index kPanelBlocks = 16;

Product subtract(const Block& c, const Block& a, const Block& b) { return {c, a, b, -1, true}; }

}  // namespace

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

void BlockedBackend::multiply(const Product& product) {
  const auto& [c, a, b, alpha, accumulate] = product;
  if (c.is_transposed()) return multiply({c.t(), b.t(), a.t(), alpha, accumulate});
  if (c.is_zero()) return;
  if (a.is_zero() || b.is_zero()) {
    if (!accumulate) fill(c, 0);
    return;
  }
  if (multiply_thin(product)) return;
  const Cut cut = choose_cut(product);
  if (cut == Cut::None) return multiply_block(product);

  const Index size = cut == Cut::Rows ? c.rows() : cut == Cut::Columns ? c.cols() : a.cols();
  const Index middle = halve(size, block_size());
  for (const auto& [from, count] : {std::pair{Index{0}, middle}, {middle, size - middle}}) {
    if (cut == Cut::Rows) {
      multiply({c.rows_from(from, count), a.rows_from(from, count), b, alpha, accumulate});
    } else if (cut == Cut::Columns) {
      multiply({c.cols_from(from, count), a, b.cols_from(from, count), alpha, accumulate});
    } else {
      multiply(
          {c, a.cols_from(from, count), b.rows_from(from, count), alpha, accumulate || from > 0});
    }
  }
}

void BlockedBackend::solve_right(const Block& x, const Block& t, Triangle part) {
  if (x.is_zero() || solve_thin(x, t, part)) return;
  if (t.rows() <= block_size()) {
    const Index first = std::max<Index>(0, -x.band().last);
    const Index end = std::min(x.rows(), x.cols() - x.band().first);
    return solve_block(x.rows_from(first, end - first), t, part);
  }
  const auto [t11, t21, t12, t22] = Quarters(t);
  const Block x1 = x.cols_from(0, t11.cols()), x2 = x.cols_from(t11.cols(), t22.cols());
  if (is_lower(part)) {
    solve_right(x2, t22, part);
    multiply(subtract(x1, x2, t21));
    solve_right(x1, t11, part);
  } else {
    solve_right(x1, t11, part);
    multiply(subtract(x2, x1, t12));
    solve_right(x2, t22, part);
  }
}

// Halves the columns, and keeps each half as tall as the matrix: three steps a block in all.
void BlockedBackend::cholesky(const Block& a) {
  if (a.is_empty()) return;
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
  multiply(subtract(right, below, below.rows_from(0, size - middle).t()));
  cholesky(right);
}

// Solves U L' = I by columns. In place, U(i, j) may need the memory of L(j, i), so each part of L
// is moved aside for its one use. At middling sizes those moves cost more than a second half does.
Block BlockedBackend::invert_transposed(const Block& lower) {
  const Index size = lower.rows(), unit = block_size(), blocks = ceil_divide(size, unit);
  if (size == 0) return upper_twin(lower);
  Inversion inversion{lower, {}, {}, {}};
  const MemoryUse memory = pool().use();
  const bool has_room = memory.limit - memory.in_use > 8 * cells(size, size) * sizeof(double);
  if (blocks >= 8 && blocks <= 32 && has_room) {
    const Expr identity = with_view(constant(*this, size, size, 1), View::Diagonal);
    inversion.upper = copy_of(identity, Packing::Upper);
  } else {
    const Index half = ceil_divide(blocks, 2) * unit;
    inversion.upper = upper_twin(lower);
    inversion.diagonal = allocate(blocks * unit, unit, Packing::Full);
    inversion.panel = allocate(std::min(half, kPanelBlocks * unit), half, Packing::Full);
    move_diagonal(inversion.diagonal, lower);
  }
  invert_columns(inversion, 0, size);
  return inversion.upper;
}

void BlockedBackend::invert_columns(const Inversion& inversion, Index first, Index count) {
  const auto& [lower, upper, diagonal, panel] = inversion;
  const bool in_place = !panel.is_empty();
  const Index end = first + count;
  if (count <= block_size()) {
    const Block own =
        in_place ? diagonal.sub(first, 0, count, count) : lower.sub(first, first, count, count);
    return solve_block(upper.sub(0, first, end, count), own.t(), Triangle::Upper);
  }
  const Index width = halve(count, block_size()), middle = first + width;
  const Index height = in_place ? panel.rows() : count;
  invert_columns(inversion, first, width);
  for (Index from = middle; from < end; from += height) {
    const Block part = lower.sub(from, first, std::min(height, end - from), width);
    const Block staged = in_place ? panel.sub(0, 0, part.rows(), width) : part;
    if (in_place) move(staged, part);
    multiply(subtract(upper.sub(0, from, middle, part.rows()), upper.sub(0, first, middle, width),
                      staged.t()));
  }
  invert_columns(inversion, middle, end - middle);
}

}  // namespace gpugp
