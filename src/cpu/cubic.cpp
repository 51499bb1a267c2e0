// The cubic steps, through our own kernels or else the BLAS and LAPACK that R itself uses.
#include <vector>

#include "core/evaluate.h"
#include "core/host.h"
#include "cpu/blas.h"
#include "cpu/packed_product.h"
#include "cpu/product_choice.h"

namespace gpugp::cpu {
namespace {

// About a second for the reference BLAS, which cannot be interrupted within a call.
constexpr double kFlopsPerCall = 2.2e9;

// Anything thinner is bound by memory, and is not worth packing.
constexpr Index kLeastPackedSide = 3;

const VectorKernels* kernels_for(Index rows, Index cols) {
  return std::min(rows, cols) >= kLeastPackedSide ? chosen_kernels() : nullptr;
}

const VectorKernels* kernels_for(const Product& product) {
  return kernels_for(product.c.rows(), product.c.cols());
}

Strided strided(const Block& block) {
  const Cells cells(block);
  const Spacing by_row{1}, by_col{cells.stride(), cells.offsets()};
  const bool turned = block.is_transposed();
  return {
      cells.data(), block.rows(), block.cols(), turned ? by_col : by_row, turned ? by_row : by_col,
      block.band()};
}

void general_product(const Product& product) {
  const Operand a(product.a), b(product.b), c(product.c);
  const int rows = narrow(product.c.rows()), cols = narrow(product.c.cols());
  const int depth = narrow(product.depth()), one = 1;
  const double beta = product.accumulate ? 1 : 0;
  if (cols == 1) {
    const bool turned = product.a.is_transposed();
    const int* step = product.b.is_transposed() ? &b.stride : &one;
    F77_CALL(dgemv)
    (a.transposed, turned ? &depth : &rows, turned ? &rows : &depth, &product.alpha, a.data,
     &a.stride, b.data, step, &beta, c.data, &one FCONE);
    return;
  }
  F77_CALL(dgemm)
  (a.transposed, b.transposed, &rows, &cols, &depth, &product.alpha, a.data, &a.stride, b.data,
   &b.stride, &beta, c.data, &c.stride FCONE FCONE);
}

void symmetric_product(const Product& product) {
  const Operand a(product.a), c(product.c);
  const int size = narrow(product.c.rows()), depth = narrow(product.depth());
  const double beta = product.accumulate ? 1 : 0;
  F77_CALL(dsyrk)
  ("L", a.transposed, &size, &depth, &product.alpha, a.data, &a.stride, &beta, c.data,
   &c.stride FCONE FCONE);
}

bool is_symmetric(const Product& product) {
  return product.c.band().last == 0 && product.a.is_same(product.b.t());
}

Block unmirrored(const Block& block) {
  return block.is_mirrored() ? copy_of(read(block), Packing::Full) : block;
}

}  // namespace

// A side that crosses a diagonal is halved down to one block, whose zeros cost little.
CpuBackend::Cut CpuBackend::choose_cut(const Product& product) {
  // The kernels skip zeros themselves, and can be interrupted between their tasks.
  const bool is_mirrored = product.a.is_mirrored() || product.b.is_mirrored();
  if (!is_mirrored && kernels_for(product) != nullptr) return Cut::None;
  const bool a = !product.a.is_dense() || product.a.is_mirrored();
  const bool b = !product.b.is_dense() || product.b.is_mirrored();
  const bool c = !product.c.is_dense() && !is_symmetric(product);
  const Cut cut = longest_side(product, a || c, b || c, a || b);
  if (cut != Cut::None || product.flops() <= kFlopsPerCall) return cut;
  return longest_side(product, true, true, true);
}

// The BLAS needs one stride for each matrix. Returns whether the product was done, in two parts.
bool CpuBackend::cut_between_slices(const Product& product) {
  const auto cut_if_needed = [&](const Block& block, Cut upright, Cut turned) {
    if (!spans_slices(block)) return false;
    multiply_in_two(product, block.is_transposed() ? turned : upright,
                    columns_in_first_slice(block));
    return true;
  };
  return cut_if_needed(product.c, Cut::Columns, Cut::Rows) ||
         cut_if_needed(product.a, Cut::Depth, Cut::Rows) ||
         cut_if_needed(product.b, Cut::Columns, Cut::Depth);
}

void CpuBackend::multiply_block(const Product& product) {
  host::poll_interrupt();
  const Block& c = product.c;
  const Product plain{c, unmirrored(product.a), unmirrored(product.b), product.alpha,
                      product.accumulate};
  if (const VectorKernels* kernels = kernels_for(plain)) {
    return multiply_packed(
        *kernels, {strided(c), strided(plain.a), strided(plain.b), plain.alpha, plain.accumulate});
  }
  if (cut_between_slices(plain)) return;
  if (c.is_dense()) return general_product(plain);
  if (is_symmetric(plain)) return symmetric_product(plain);
  const Block whole = allocate(c.rows(), c.cols(), Packing::Full);
  general_product({whole, plain.a, plain.b, product.alpha});
  assign(c, product.accumulate ? read(c) + read(whole) : read(whole));
}

void CpuBackend::solve_block(const Block& x, const Block& t, Triangle part) {
  if (spans_slices(x)) {  // so it is transposed
    for (Index first = 0, count = 0; first < x.rows(); first += count) {
      count = columns_in_first_slice(x.rows_from(first, x.rows() - first));
      solve_block(x.rows_from(first, count), t, part);
    }
    return;
  }
  if (const VectorKernels* kernels = kernels_for(x.rows(), x.cols())) {
    return solve_packed(*kernels, strided(x), strided(t), is_lower(part), is_unit(part));
  }
  // With x transposed, x inverse(t) is a solve from the left with t'.
  const bool from_left = x.is_transposed();
  const Operand triangle(from_left ? t.t() : t);
  const char* stored_half = is_lower(part) != t.is_transposed() ? "L" : "U";
  const int size = narrow(t.rows());
  const double one = 1;
  const Index height = Index{1} << 16;
  for (Index first = 0; first < x.rows(); first += height) {
    host::poll_interrupt();
    const int count = narrow(std::min(height, x.rows() - first));
    const Operand strip(x.rows_from(first, count));
    F77_CALL(dtrsm)
    (from_left ? "L" : "R", stored_half, triangle.transposed, is_unit(part) ? "U" : "N",
     from_left ? &size : &count, from_left ? &count : &size, &one, triangle.data, &triangle.stride,
     strip.data, &strip.stride FCONE FCONE FCONE FCONE);
  }
}

void CpuBackend::factor_block(const Block& a) {
  const Operand block(a);
  const int size = narrow(a.rows());
  int failed = 0;
  F77_CALL(dpotrf)("L", &size, block.data, &block.stride, &failed FCONE);
  if (failed != 0) throw NotPositiveDefinite(a.first_row() + failed);
}

void CpuBackend::pivot_block(const Block& a, const Block& order, Index first, Index count) {
  host::poll_interrupt();
  const Operand panel(a.sub(first, first, a.rows() - first, count));
  const int rows = narrow(a.rows() - first), cols = narrow(count), one = 1;
  std::vector<int> pivots(static_cast<size_t>(count));
  int zero_pivot = 0;  // the caller finds it on the diagonal
  F77_CALL(dgetrf)(&rows, &cols, panel.data, &panel.stride, pivots.data(), &zero_pivot);

  const Block below = a.rows_from(first, rows);
  for (const Block& other :
       {below.cols_from(0, first), below.cols_from(first + count, a.cols() - first - count),
        order.rows_from(first, rows)}) {
    if (other.is_empty()) continue;
    const Operand swapped(other);
    const int width = narrow(other.cols());
    F77_CALL(dlaswp)(&width, swapped.data, &swapped.stride, &one, &cols, pivots.data(), &one);
  }
}

}  // namespace gpugp::cpu
