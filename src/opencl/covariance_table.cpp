// Keeps a covariance's parameters on the device, as covariance_table.cl reads them.
#include <algorithm>

#include "core/error.h"
#include "core/parallel.h"
#include "opencl/covariance_source.h"
#include "opencl/opencl_backend.h"

namespace gpugp::opencl {
namespace {

using Tables = std::vector<std::shared_ptr<const LevelTable>>;

// Tables between levels are large, so they stay while the largest does, behind a `head` of
// parameters that is written again as those change.
struct TablesCopy {
  const Backend* backend;
  std::vector<std::weak_ptr<const LevelTable>> tables;
  std::vector<Index> places;  // and the end
  Pool::Buffer buffer = nullptr;
  std::vector<double> head = {};

  bool serves(const Backend& user, const Tables& wanted, Index head_size) const {
    return backend == &user && head_size <= places[0] &&
           std::equal(tables.begin(), tables.end(), wanted.begin(), wanted.end(),
                      [](const auto& held, const auto& own) { return held.lock() == own; });
  }
};

template <class Cell>
void write_halves(OpenClBackend& backend, const LevelTable& table, const Pool::Buffer& buffer,
                  Index place) {
  constexpr Index kCellsPerCopy = Index{1} << 22;
  const Index size = table.levels, width = std::max<Index>(1, kCellsPerCopy / size);
  const auto start = [&](Index col) { return col * (2 * size - col + 1) / 2; };
  for (Index half = 0; half < table.count; ++half, place += start(size)) {
    for (Index first = 0; first < size; first += width) {
      const Index end = std::min(size, first + width),
                  bytes = (start(end) - start(first)) * Index{sizeof(Cell)};
      const auto staging = std::static_pointer_cast<Cell>(backend.staging(bytes));
      parallel_for(end - first, [&](Index task) {
        const Index col = first + task;
        const double* column = table.cells + (half * size + col) * size;
        std::copy(column + col, column + size, staging.get() + start(col) - start(first));
      });
      backend.device().write(as_buffer(buffer), (place + start(first)) * sizeof(Cell), bytes,
                             staging.get());
    }
  }
}

std::shared_ptr<TablesCopy> copy_tables(OpenClBackend& backend, const Tables& tables,
                                        Index head_size) {
  auto copy = std::make_shared<TablesCopy>(
      TablesCopy{&backend, {tables.begin(), tables.end()}, {round_up(head_size, kTableStep)}});
  for (const auto& table : tables) {
    copy->places.push_back(round_up(
        copy->places.back() + table->count * table->levels * (table->levels + 1) / 2, kTableStep));
  }
  const double bytes = cells(copy->places.back(), backend.real_bytes());
  const auto most = static_cast<double>(backend.limits().buffer_bytes);
  if (bytes > most) {
    throw OutOfMemory(
        bytes, most,
        "A covariance's matrices between levels must fit in one of this device's buffers.");
  }
  copy->buffer = backend.take_reals(copy->places.back());
  for (size_t k = 0; k < tables.size(); ++k) {
    (backend.is_single() ? write_halves<float> : write_halves<double>)(backend, *tables[k],
                                                                       copy->buffer,
                                                                       copy->places[k]);
  }
  return copy;
}

Pool::Buffer table_with_levels(OpenClBackend& backend, const Covariance& covariance,
                               const Tables& tables) {
  const LevelTable& largest =
      **std::max_element(tables.begin(), tables.end(),
                         [](const auto& a, const auto& b) { return a->levels < b->levels; });
  const Index head_size = covariance_table_size(covariance);
  auto copy = std::static_pointer_cast<TablesCopy>(largest.copy);
  if (!copy || !copy->serves(backend, tables, head_size)) {
    largest.copy = copy = nullptr;
    largest.copy = copy = copy_tables(backend, tables, head_size);
  }
  std::vector<double> head = covariance_table(covariance, copy->places);
  if (head != copy->head) {
    copy->head.clear();
    backend.write_reals(copy->buffer, head);
    copy->head = std::move(head);
  }
  return copy->buffer;
}

}  // namespace

// The last table is kept for the launches that follow.
Pool::Buffer OpenClBackend::table_for(const Covariance& covariance, const Covariance* by_layer) {
  Tables tables;
  for (const Covariance::Leaf& leaf : covariance.leaves) {
    if (leaf.table) tables.push_back(leaf.table);
  }
  if (!tables.empty()) return table_with_levels(*this, covariance, tables);
  std::vector<double> numbers;
  for (Index layer = 0; layer < layers(); ++layer) {
    const std::vector<double> own = covariance_table(by_layer ? by_layer[layer] : covariance);
    numbers.insert(numbers.end(), own.begin(), own.end());
  }
  if (numbers != table_numbers_) {
    const Device::Aside aside(device_);  // it outlives the call, so it is not the user's memory
    table_numbers_.clear();
    table_.reset();
    table_ = upload_reals(numbers);
    table_numbers_ = std::move(numbers);
  }
  return table_;
}

}  // namespace gpugp::opencl
