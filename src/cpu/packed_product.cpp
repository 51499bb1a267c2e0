#include "cpu/packed_product.h"

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "core/parallel.h"

namespace gpugp::cpu {
namespace {

// A slab of this depth stays in the first cache, strips of these rows in the second, and slabs of
// these columns in the third. The last two are multiples of every patch's sides.
constexpr Index kPackedDepth = 256, kPackedRows = 120, kPackedCols = 1032;

constexpr Index kColumnsAhead = 4;

// The least that repays waking a thread, and the most between two chances to interrupt.
constexpr double kLeastTaskFlops = 2e6, kMostTaskFlops = 2e9;

// Doubles that start on a cache line, and are not initialised. A few megabytes for each thread are
// kept for the next task, since fresh pages would cost as much as a small product does.
class Scratch {
 public:
  explicit Scratch(Index size) {
    const std::lock_guard<std::mutex> lock(spare().mutex);
    if (!spare().buffers.empty()) {
      buffer_.splice(buffer_.begin(), spare().buffers, spare().buffers.begin());
    } else {
      buffer_.emplace_back();
    }
    Buffer& own = buffer_.front();
    if (own.size >= size) return;
    own.memory.reset(new double[static_cast<size_t>(size) + kLine]);
    own.size = size;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  ~Scratch() {
    const std::lock_guard<std::mutex> lock(spare().mutex);
    spare().buffers.splice(spare().buffers.begin(), buffer_);
  }

  double* data() const {
    double* start = buffer_.front().memory.get();
    return start + (kLine - reinterpret_cast<std::uintptr_t>(start) / sizeof(double) % kLine);
  }

 private:
  static constexpr size_t kLine = 8;

  struct Buffer {
    std::unique_ptr<double[]> memory;
    Index size = -1;
  };
  struct Spare {
    std::mutex mutex;
    std::list<Buffer> buffers;
  };

  static Spare& spare() {
    static Spare shared;
    return shared;
  }

  std::list<Buffer> buffer_;  // of one, so that handing it back cannot fail
};

// The columns in which some of these rows are inside the band.
Range columns_inside(const Strided& x, Index row, Index count) {
  return {std::max<Index>(0, row + x.band.first), std::min(x.cols, row + count + x.band.last)};
}

bool is_inside_band(const Strided& x) {
  return x.band.first <= 1 - x.rows && x.band.last >= x.cols - 1;
}

// Reads memory in its own order, which the processor can fetch ahead.
void pack_whole_strips(const Strided& from, Index height, double factor, double* to) {
  const auto [data, rows, cols, down, across, band] = from;
  // Every height is even, and a pair of rows takes one instruction.
  if (!down.is_adjacent()) {
    const Index step = across.step;
    for (Index row = 0; row < rows; row += 2) {
      const double *upper = data + down[row], *lower = data + down[row + 1];
      const double *next_upper = data + down[std::min(row + 2, rows - 2)],
                   *next_lower = data + down[std::min(row + 3, rows - 1)];
      double* cells = to + row / height * height * cols + row % height;
      for (Index col = 0; col < cols; ++col) {
        if (col % 8 == 0)
          __builtin_prefetch(next_upper + col), __builtin_prefetch(next_lower + col);
        const double above = upper[col * step], below = lower[col * step];
        cells[col * height] = factor * above;
        cells[col * height + 1] = factor * below;
      }
    }
    return;
  }
  for (Index col = 0; col < cols; ++col) {
    const double* column = data + across[col];
    if (col + kColumnsAhead < cols) {
      for (Index row = 0; row < rows; row += 8)
        __builtin_prefetch(data + across[col + kColumnsAhead] + row);
    }
    for (Index first = 0; first < rows; first += height) {
      double* cells = to + first * cols + col * height;
      for (Index row = 0; row < height; row += 2) {
        const double upper = column[first + row], lower = column[first + row + 1];
        cells[row] = factor * upper;
        cells[row + 1] = factor * lower;
      }
    }
  }
}

// Cuts `from` into strips of this `height`, times a `factor`. Zeros fill the last. Columns in which
// a strip is wholly outside the band are passed over.
void pack_strips(const Strided& from, Index height, double factor, double* to) {
  const Index whole = is_inside_band(from) ? from.rows / height * height : 0;
  pack_whole_strips(from.sub(0, 0, whole, from.cols), height, factor, to);
  for (Index first = whole; first < from.rows; first += height) {
    const Index count = std::min(height, from.rows - first);
    const Range cols = columns_inside(from, first, count);
    for (Index col = cols.first; col < cols.end; ++col) {
      const Range rows = rows_inside(from.band, col, {first, first + count});
      double* cells = to + first * from.cols + col * height;
      std::fill_n(cells, height, 0.0);
      for (Index row = rows.first; row < rows.end; ++row) {
        cells[row - first] = factor * from(row, col);
      }
    }
  }
}

// For a product whose `a` is packed in `strips`, and whose `b` is in `slabs`.
void multiply_strips(const VectorKernels& kernels, const PackedProduct& product,
                     const double* strips, const double* slabs) {
  const auto& [c, a, b, alpha, accumulate] = product;
  for (Index col = 0; col < c.cols; col += kernels.cols) {
    const Index width = std::min(kernels.cols, c.cols - col);
    const Range in_slab = columns_inside(b.t(), col, width);
    const Index stride = width > 1 ? c.across[col + 1] - c.across[col] : 0;
    bool is_even = width == kernels.cols;
    for (Index j = 2; j < width; ++j) is_even &= c.across[col + j] - c.across[col] == j * stride;
    for (Index row = 0; row < c.rows; row += kernels.rows) {
      const Strided own = c.sub(row, col, std::min(kernels.rows, c.rows - row), width);
      const Range in_strip = columns_inside(a, row, own.rows),
                  wanted = columns_inside(own, 0, own.rows);
      const Index first = std::min(std::max(in_strip.first, in_slab.first), a.cols);
      const Index depth = std::max<Index>(0, std::min(in_strip.end, in_slab.end) - first);
      if (wanted.first >= wanted.end || (depth == 0 && accumulate)) continue;
      const double* strip = strips + row * a.cols + first * kernels.rows;
      const double* slab = slabs + col * a.cols + first * kernels.cols;
      if (own.rows == kernels.rows && is_even && is_inside_band(own)) {
        kernels.multiply(depth, strip, slab, &own(0, 0), stride, accumulate);
        continue;
      }
      double patch[VectorKernels::kMostPatchCells];
      kernels.multiply(depth, strip, slab, patch, kernels.rows, false);
      for (Index j = 0; j < width; ++j) {
        const Range rows = rows_inside(own.band, j, {0, own.rows});
        for (Index i = rows.first; i < rows.end; ++i) {
          own(i, j) =
              accumulate ? own(i, j) + patch[i + j * kernels.rows] : patch[i + j * kernels.rows];
        }
      }
    }
  }
}

bool is_outside_band(const Strided& x) {
  const Range cols = columns_inside(x, 0, x.rows);
  return cols.first >= cols.end;
}

// One task, whose c has at most kPackedCols columns.
void multiply_part(const VectorKernels& kernels, const PackedProduct& product) {
  const auto& [c, a, b, alpha, accumulate] = product;
  if (is_outside_band(c)) return;
  const Index most_depth = std::min(kPackedDepth, a.cols);
  const Scratch scratch((kPackedRows + round_up(c.cols, kernels.cols)) * most_depth);
  double *strips = scratch.data(), *slabs = strips + kPackedRows * most_depth;
  for (Index k = 0; k < a.cols; k += kPackedDepth) {
    const Index depth = std::min(kPackedDepth, a.cols - k);
    const Strided left = a.sub(0, k, c.rows, depth), right = b.sub(k, 0, depth, c.cols);
    const bool adds = accumulate || k > 0;
    if (adds && (is_outside_band(left) || is_outside_band(right))) continue;
    pack_strips(right.t(), kernels.cols, alpha, slabs);
    for (Index row = 0; row < c.rows; row += kPackedRows) {
      const Index rows = std::min(kPackedRows, c.rows - row);
      const PackedProduct piece{c.sub(row, 0, rows, c.cols), left.sub(row, 0, rows, depth), right,
                                alpha, adds};
      if (is_outside_band(piece.c) || (adds && is_outside_band(piece.a))) continue;
      pack_strips(piece.a, kernels.rows, 1, strips);
      multiply_strips(kernels, piece, strips, slabs);
    }
  }
}

// Several for each thread, so that they finish together.
Index tasks_for(double flops, double per_thread) {
  const double threads = flops < 2 * kLeastTaskFlops ? 1 : thread_count();
  const double shared = threads == 1 ? 1 : std::min(per_thread * threads, flops / kLeastTaskFlops);
  return static_cast<Index>(std::max(shared, flops / kMostTaskFlops));
}

}  // namespace

void multiply_alone(const VectorKernels& kernels, const PackedProduct& product) {
  const auto& [c, a, b, alpha, accumulate] = product;
  for (Index col = 0; col < c.cols; col += kPackedCols) {
    const Index cols = std::min(kPackedCols, c.cols - col);
    multiply_part(kernels,
                  {c.sub(0, col, c.rows, cols), a, b.sub(0, col, b.rows, cols), alpha, accumulate});
  }
}

void multiply_packed(const VectorKernels& kernels, const PackedProduct& product) {
  const Strided &c = product.c, &a = product.a, &b = product.b;
  const Index rows = c.rows, cols = c.cols;
  // Bands make the parts unequal.
  const bool is_even = is_inside_band(c) && is_inside_band(a) && is_inside_band(b);
  const Index tasks =
      tasks_for(2 * cells(rows, cols) * static_cast<double>(a.cols), is_even ? 2 : 6);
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
    const Strided own =
        c.sub(top, left, std::min(height, rows - top), std::min(width, cols - left));
    multiply_part(kernels, {own, a.sub(top, 0, own.rows, a.cols), b.sub(0, left, b.rows, own.cols),
                            product.alpha, product.accumulate});
  });
}

void solve_packed(const VectorKernels& kernels, Strided x, Strided t, bool is_lower, bool is_unit) {
  // The zeros that a packed x keeps outside its band take part.
  x.band = {-Strided::kFar, Strided::kFar};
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
  const Index tasks = tasks_for(cells(x.rows, size) * static_cast<double>(size), 2);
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
