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

void move_cells(const Block& to, const Block& from) {
  const Cells target(to), source(from);
  for_each_column(from, [&](Index col) {
    std::copy_n(&source(0, col), from.rows(), &target(0, col));
    std::fill_n(&source(0, col), from.rows(), 0.0);
  });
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
  pool().reserve(cells(rows, cols) * sizeof(double));
  Pool::Buffer memory = pool().take(static_cast<size_t>(rows * cols) * sizeof(double));
  Block block(std::make_shared<DenseStorage>(*this, rows, cols, packing, std::move(memory)));
  if (packing != Packing::Full) {
    const Cells all(block);
    for_each_column(block, [&](Index col) {
      const Range inside = rows_inside(block.band(), col, {0, rows});
      std::fill_n(&all(0, col), inside.first, 0.0);
      std::fill_n(&all(0, col) + inside.end, rows - inside.end, 0.0);
    });
  }
  return block;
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
    std::copy_n(&from(0, col), source.rows(), to + col * source.rows());
  });
}

void CpuBackend::scatter(const Block& target, const Block& cells) {
  const Cells to(target), from(cells);
  for (Index entry = 0; entry < cells.rows(); ++entry) {
    to(static_cast<Index>(from(entry, 0)), static_cast<Index>(from(entry, 1))) = from(entry, 2);
  }
}

Block CpuBackend::upper_twin(const Block& lower) {
  auto twin = std::make_shared<DenseStorage>(static_cast<const DenseStorage&>(*lower.storage()));
  twin->rows = twin->cols;
  twin->packing = Packing::Upper;
  return Block(twin);
}

void CpuBackend::set_identity(const Block& square) {
  const Cells cells(square);
  for_each_column(square, [&](Index col) {
    const Range rows = rows_inside(square.band(), col, {0, square.rows()});
    std::fill_n(&cells(rows.first, col), rows.size(), 0.0);
    cells(col, col) = 1;
  });
}

void CpuBackend::move(const Block& to, const Block& from) { move_cells(to, from); }

}  // namespace gpugp::cpu
