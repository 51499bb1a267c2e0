#include "cpu/packed_product.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "core/host.h"
#include "core/parallel.h"

namespace gpugp::cpu {
namespace {

// A slab of this depth stays in the first cache, strips of these rows in the second, and slabs of
// these columns in the third. The last two are multiples of every patch's sides.
constexpr Index kPackedDepth = 256, kPackedRows = 120, kPackedCols = 1032;

// The least that repays starting a thread, and the most between two chances to interrupt.
constexpr double kLeastTaskFlops = 6e6, kMostTaskFlops = 2e9;

// Doubles that start on a cache line, and are not initialised.
class Scratch {
 public:
  explicit Scratch(Index size) : memory_(new double[static_cast<size_t>(size) + kLine]) {}

  double* data() const {
    const size_t offset = reinterpret_cast<std::uintptr_t>(memory_.get()) / sizeof(double);
    return memory_.get() + (kLine - offset % kLine);
  }

 private:
  static constexpr size_t kLine = 8;
  std::unique_ptr<double[]> memory_;
};

// Cuts `from` into strips of this `height`, times a `factor`. Zeros fill the last.
void pack_strips(const Strided& from, Index height, double factor, double* to) {
  for (Index first = 0; first < from.rows; first += height) {
    const Index count = std::min(height, from.rows - first);
    const double* column = &from(first, 0);
    for (Index col = 0; col < from.cols; ++col, column += from.across, to += height) {
      Index row = 0;
      // Pairs are one instruction where the cells are adjacent.
      for (; from.down == 1 && row + 2 <= count; row += 2) {
        const double upper = column[row], lower = column[row + 1];
        to[row] = factor * upper;
        to[row + 1] = factor * lower;
      }
      for (; row < count; ++row) to[row] = factor * column[row * from.down];
      for (; row < height; ++row) to[row] = 0;
    }
  }
}

// Adds packed strips times packed slabs to c. Its cell (i, j) is wanted if j - i <= `last`.
void multiply_strips(const VectorKernels& kernels, const Strided& c, Index last, Index depth,
                     const double* strips, const double* slabs, bool accumulate) {
  for (Index col = 0; col < c.cols; col += kernels.cols) {
    const Index width = std::min(kernels.cols, c.cols - col);
    for (Index row = 0; row < c.rows; row += kernels.rows) {
      const Index height = std::min(kernels.rows, c.rows - row);
      const double *strip = strips + row * depth, *slab = slabs + col * depth;
      if (col - (row + height - 1) > last) continue;
      if (height == kernels.rows && width == kernels.cols && col + width - 1 - row <= last) {
        kernels.multiply(depth, strip, slab, &c(row, col), c.across, accumulate);
        continue;
      }
      double patch[VectorKernels::kMostPatchCells];
      kernels.multiply(depth, strip, slab, patch, kernels.rows, false);
      for (Index j = 0; j < width; ++j) {
        for (Index i = std::max<Index>(0, col + j - row - last); i < height; ++i) {
          double& cell = c(row + i, col + j);
          cell = accumulate ? cell + patch[i + j * kernels.rows] : patch[i + j * kernels.rows];
        }
      }
    }
  }
}

// One task: the part of c from (top, left) on, which has at most kPackedCols columns.
void multiply_part(const VectorKernels& kernels, const PackedProduct& product, Index top,
                   Index left, Index height, Index width) {
  const auto& [c, a, b, alpha, accumulate, is_lower] = product;
  const Index bottom = top + height;
  if (is_lower) {
    top = std::max(top, left);
    width = std::min(width, bottom - left);
  }
  if (top >= bottom) return;
  const Index most_depth = std::min(kPackedDepth, a.cols);
  const Scratch strips(round_up(std::min(kPackedRows, height), kernels.rows) * most_depth);
  const Scratch slabs(round_up(width, kernels.cols) * most_depth);
  for (Index k = 0; k < a.cols; k += kPackedDepth) {
    const Index depth = std::min(kPackedDepth, a.cols - k);
    pack_strips(b.sub(k, left, depth, width).t(), kernels.cols, alpha, slabs.data());
    for (Index row = top; row < bottom; row += kPackedRows) {
      const Index rows = std::min(kPackedRows, bottom - row);
      pack_strips(a.sub(row, k, rows, depth), kernels.rows, 1, strips.data());
      multiply_strips(kernels, c.sub(row, left, rows, width), is_lower ? row - left : width, depth,
                      strips.data(), slabs.data(), accumulate || k > 0);
    }
  }
}

// Several for each thread, so that they finish together.
Index tasks_for(double flops) {
  const Index threads = flops < 2 * kLeastTaskFlops ? 1 : host::threads();
  const double shared =
      threads == 1 ? 1 : std::min(2.0 * static_cast<double>(threads), flops / kLeastTaskFlops);
  return static_cast<Index>(std::max(shared, flops / kMostTaskFlops));
}

}  // namespace

void multiply_packed(const VectorKernels& kernels, const PackedProduct& product) {
  const Index rows = product.c.rows, cols = product.c.cols;
  const Index tasks = tasks_for(2 * cells(rows, cols) * static_cast<double>(product.a.cols));
  // Parts that are nearly square need the least packing.
  Index down = 1, across = ceil_divide(cols, kPackedCols);
  while (down * across < tasks && std::max(rows / down, cols / across) > kernels.rows) {
    ++(rows / down > cols / across ? down : across);
  }
  const Index height = round_up(ceil_divide(rows, down), kernels.rows);
  const Index width = round_up(ceil_divide(cols, across), kernels.cols);
  down = ceil_divide(rows, height);
  parallel_for(down * ceil_divide(cols, width), [&](Index task) {
    const Index top = task % down * height, left = task / down * width;
    multiply_part(kernels, product, top, left, std::min(height, rows - top),
                  std::min(width, cols - left));
  });
}

void solve_packed(const VectorKernels& kernels, Strided x, Strided t, bool is_lower, bool is_unit) {
  // In the opposite order, a lower triangle is an upper one.
  if (is_lower) {
    x = x.last_column_first();
    t = t.last_column_first().t().last_column_first().t();
  }
  const Index size = round_up(t.cols, kernels.cols);
  const Scratch slabs(size * size);
  for (Index col = 0; col < size; ++col) {
    double* column = slabs.data() + col / kernels.cols * kernels.cols * size + col % kernels.cols;
    for (Index row = 0; row < round_up(col + 1, kernels.cols); ++row) {
      column[row * kernels.cols] = row < col && col < t.cols ? -t(row, col) : 0;
    }
    column[col * kernels.cols] = is_unit || col >= t.cols ? 1 : t(col, col);
  }
  const Index tasks = tasks_for(cells(x.rows, size) * static_cast<double>(size));
  const Index height = round_up(ceil_divide(x.rows, tasks), kernels.rows);
  parallel_for(ceil_divide(x.rows, height), [&](Index task) {
    const Scratch scratch(kernels.rows * size);
    double* strip = scratch.data();
    for (Index top = task * height; top < std::min(x.rows, (task + 1) * height);
         top += kernels.rows) {
      const Strided own = x.sub(top, 0, std::min(kernels.rows, x.rows - top), x.cols);
      pack_strips(own, kernels.rows, 1, strip);
      std::fill(strip + kernels.rows * x.cols, strip + kernels.rows * size, 0.0);
      kernels.solve(size, strip, slabs.data());
      for (Index col = 0; col < own.cols; ++col) {
        for (Index row = 0; row < own.rows; ++row) own(row, col) = strip[row + col * kernels.rows];
      }
    }
  });
}

}  // namespace gpugp::cpu
