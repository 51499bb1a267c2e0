// Holds the CPU's own product and solve against plain loops, with each instruction set that the
// processor has. It needs no R, so that tools/emulate can run it for other machines.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "core/host.h"
#include "core/parallel.h"
#include "cpu/packed_product.h"

namespace {

using gpugp::Index;
using gpugp::cpu::Strided;
using gpugp::cpu::VectorKernels;

int threads_allowed = 1;
std::mt19937 generator(1);

Index random_below(Index end) { return static_cast<Index>(generator() % end); }

struct Matrix {
  Matrix(Index rows, Index cols, bool is_by_rows = false)
      : cells(rows * cols), rows(rows), cols(cols), is_by_rows(is_by_rows) {
    for (double& cell : cells) cell = static_cast<double>(random_below(2001) - 1000) / 999;
  }
  Strided view() {
    return {cells.data(), rows, cols, {is_by_rows ? cols : 1}, {is_by_rows ? 1 : rows}};
  }

  std::vector<double> cells;
  Index rows, cols;
  bool is_by_rows;
};

Strided banded(Strided x) {
  const Index kind = random_below(4), diagonal = random_below(x.rows + x.cols) - x.rows;
  if (kind == 0) x.band.first = diagonal;
  if (kind == 1) x.band.last = diagonal;
  return x;
}

bool is_in_band(const Strided& x, Index row, Index col) {
  return col - row >= x.band.first && col - row <= x.band.last;
}

bool product_is_right(const VectorKernels& kernels, Index most) {
  const Index rows = 1 + random_below(most), cols = 1 + random_below(most);
  const Index depth = 1 + random_below(2 * most);
  Matrix a(rows, depth, random_below(2) == 0), b(depth, cols, random_below(2) == 0);
  Matrix before(rows, cols), alone = before, shared = before;
  const bool accumulate = random_below(2) == 0;
  const Strided left = banded(a.view()), right = banded(b.view()), given = banded(before.view());
  for (Matrix* c : {&alone, &shared}) {
    threads_allowed = c == &alone ? 1 : 3;
    const gpugp::ThreadScope scope;
    Strided target = c->view();
    target.band = given.band;
    multiply_packed(kernels, {target, left, right, -0.7, accumulate});
  }
  for (Index col = 0; col < cols; ++col) {
    for (Index row = 0; row < rows; ++row) {
      const bool is_written = is_in_band(given, row, col);
      double sum = accumulate || !is_written ? given(row, col) : 0;
      for (Index k = 0; k < depth && is_written; ++k) {
        if (is_in_band(left, row, k) && is_in_band(right, k, col))
          sum -= 0.7 * left(row, k) * right(k, col);
      }
      if (!(std::fabs(sum - alone.view()(row, col)) < 1e-15 * static_cast<double>(depth + 2)))
        return false;
    }
  }
  return alone.cells == shared.cells;
}

bool solve_is_right(const VectorKernels& kernels, Index most) {
  const Index rows = 1 + random_below(4 * most), size = 1 + random_below(128);
  Matrix t(size, size, random_below(2) == 0), right(rows, size, random_below(2) == 0), x = right;
  const bool is_lower = random_below(2) == 0, is_unit = random_below(2) == 0;
  for (double& cell : t.cells) cell /= static_cast<double>(size);
  for (Index k = 0; k < size; ++k) t.view()(k, k) += 2;
  solve_packed(kernels, x.view(), t.view(), is_lower, is_unit);
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < size; ++col) {
      double sum = x.view()(row, col) * (is_unit ? 1 : t.view()(col, col));
      for (Index k = is_lower ? col + 1 : 0; k < (is_lower ? size : col); ++k) {
        sum += x.view()(row, k) * t.view()(k, col);
      }
      if (!(std::fabs(sum - right.view()(row, col)) < 1e-14)) return false;
    }
  }
  return true;
}

}  // namespace

int gpugp::host::threads() { return threads_allowed; }
void gpugp::host::poll_interrupt() {}

int main() {
  int failures = 0;
  for (const VectorKernels& kernels : gpugp::cpu::usable_kernels()) {
    int wrong = 0;
    for (const Index most : {3, 30, 30, 30, 30, 130, 130, 400}) {
      for (int round = 0; round < 12; ++round) {
        wrong += static_cast<int>(!product_is_right(kernels, most)) +
                 static_cast<int>(!solve_is_right(kernels, most));
      }
    }
    std::printf("%s: %d wrong\n", kernels.name, wrong);
    failures += wrong;
  }
  return failures == 0 ? 0 : 1;
}
