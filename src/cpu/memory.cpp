#include <atomic>
#include <cmath>
#include <cstdlib>

#include "core/host.h"
#include "core/parallel.h"
#include "cpu/cpu_backend.h"

namespace gpugp::cpu {
namespace {

// Runs column(col) for every column, in tasks of about a million cells.
void for_each_column(const Block& block, const std::function<void(Index)>& column) {
  const Index width = ceil_divide(Index{1} << 20, std::max<Index>(1, block.rows()));
  parallel_for(ceil_divide(block.cols(), width), [&](Index task) {
    const Index end = std::min(block.cols(), (task + 1) * width);
    for (Index col = task * width; col < end; ++col) column(col);
  });
}

// A block's own rows in one of its columns, of those that have memory.
Range held_rows(const Block& block, Index col) {
  const Range held = columns_of(block).held_rows(block.first_col() + col);
  return {std::clamp<Index>(held.first - block.first_row(), 0, block.rows()),
          std::clamp<Index>(held.end - block.first_row(), 0, block.rows())};
}

Block with_zeros_outside(std::shared_ptr<ColumnStorage> storage) {
  Block block(std::move(storage));
  if (block.storage()->packing == Packing::Full) return block;
  const Cells all(block);
  for_each_column(block, [&](Index col) {
    const Range held = held_rows(block, col), inside = rows_inside(block.band(), col, held);
    std::fill(&all(0, col) + held.first, &all(0, col) + inside.first, 0.0);
    std::fill(&all(0, col) + inside.end, &all(0, col) + held.end, 0.0);
  });
  return block;
}

}  // namespace

// Never destroyed: R may finalize a matrix after static destructors have run.
CpuBackend& CpuBackend::instance(Precision precision) {
  static auto* const in_double = new CpuBackend(Precision::Double);
  static auto* const in_single = new CpuBackend(Precision::Single);
  return precision == Precision::Double ? *in_double : *in_single;
}

Pool& CpuBackend::pool() {
  static auto* const shared = new Pool(host::physical_memory(), true, [](size_t bytes) {
    return Pool::Buffer(std::malloc(bytes), std::free);
  });
  return *shared;
}

Block CpuBackend::allocate(Index rows, Index cols, Packing packing) {
  auto storage = std::make_shared<ColumnStorage>(*this, rows, cols, packing);
  const double bytes = storage->cell_count * sizeof(double);
  pool().reserve(bytes);
  storage->settle_in(pool().take(static_cast<size_t>(bytes)));
  return with_zeros_outside(std::move(storage));
}

Block CpuBackend::lower_twin(const Block& full) {
  auto twin = std::make_shared<ColumnStorage>(*this, full.rows(), full.cols(), Packing::Lower);
  twin->settle_in(columns_of(full).memory);
  return with_zeros_outside(std::move(twin));
}

// A piece is an eighth of the square, which leaves a likelihood in 0.7 n^2 cells.
Backend::PieceShape CpuBackend::piece_shape(Index size) {
  const Index block = block_size();
  if (size < 8 * block) return {size, size};
  const Index side = std::min<Index>(size * 35 / 100 / block, 32) * block;
  return {side, side};
}

bool CpuBackend::upload(const Block& target, const double* from) {
  const Cells to(target);
  std::atomic<bool> is_finite{true};
  for_each_column(target, [&](Index col) {
    const Range rows = rows_inside(target.band(), col, {0, target.rows()});
    const double* first = from + rows.first + col * target.rows();
    std::copy_n(first, rows.size(), &to(rows.first, col));
    if (!std::all_of(first, first + rows.size(), [](double cell) { return std::isfinite(cell); })) {
      is_finite = false;
    }
  });
  return is_finite;
}

void CpuBackend::download(const Block& source, double* to) {
  const Cells from(source);
  for_each_column(source, [&](Index col) {
    const Range held = held_rows(source, col);
    double* column = to + col * source.rows();
    std::fill_n(column, held.first, 0.0);
    std::copy_n(&from(held.first, col), held.size(), column + held.first);
    std::fill(column + held.end, column + source.rows(), 0.0);
  });
}

void CpuBackend::scatter(const Block& target, const Block& cells) {
  const Cells to(target), from(cells);
  for (Index entry = 0; entry < cells.rows(); ++entry) {
    to(static_cast<Index>(from(entry, 0)), static_cast<Index>(from(entry, 1))) = from(entry, 2);
  }
}

Block CpuBackend::upper_twin(const Block& lower) { return lower.t(); }

void CpuBackend::set_identity(const Block& square) {
  const Cells cells(square);
  const Band band = (square.is_transposed() ? square.t() : square).band();
  for_each_column(square, [&](Index col) {
    const Range rows = rows_inside(band, col, {0, square.rows()});
    std::fill_n(&cells(rows.first, col), rows.size(), 0.0);
    cells(col, col) = 1;
  });
}

void CpuBackend::move(const Block& to, const Block& from) {
  const Cells target(to), source(from);
  for_each_column(from, [&](Index col) {
    const Range held = held_rows(from, col);
    std::fill_n(&target(0, col), held.first, 0.0);
    std::copy_n(&source(held.first, col), held.size(), &target(held.first, col));
    std::fill_n(&source(held.first, col), held.size(), 0.0);
  });
}

}  // namespace gpugp::cpu
