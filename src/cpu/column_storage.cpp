#include "cpu/column_storage.h"

#include "core/backend.h"

namespace gpugp::cpu {
namespace {

// Eight slices waste a sixteenth of the square, and leave the BLAS deep products.
constexpr Index kSlices = 8, kMostSliceBlocks = 8;

Index slice_width_for(Index cols, Packing packing, Index block) {
  if (packing == Packing::Full || cols < kSlices * block) return std::max<Index>(1, cols);
  return std::min(cols / kSlices / block, kMostSliceBlocks) * block;
}

Index stored_cols(const Block& block) {
  return block.is_transposed() ? block.rows() : block.cols();
}

}  // namespace

ColumnStorage::ColumnStorage(Backend& backend, Index rows, Index cols, Packing packing)
    : Storage(backend, rows, cols, packing),
      slice_width(slice_width_for(cols, packing, backend.block_size())) {
  for (Index col = 0; col < cols; col += slice_width) {
    cell_count += cells(held_rows(col).size(), std::min(slice_width, cols - col));
  }
}

Range ColumnStorage::held_rows(Index col) const {
  const Index first = col / slice_width * slice_width;
  if (packing == Packing::Upper) return {0, std::min(rows, first + slice_width)};
  return {packing == Packing::Lower ? first : 0, rows};
}

void ColumnStorage::settle_in(Pool::Buffer buffer) {
  memory = std::move(buffer);
  if (cols <= slice_width) return;
  offsets.reserve(static_cast<size_t>(cols));
  for (Index col = 0, next = 0; col < cols; ++col) {
    const Range held = held_rows(col);
    offsets.push_back(next - held.first);
    next += held.size();
  }
}

Index columns_in_first_slice(const Block& block) {
  const Index width = columns_of(block).slice_width;
  return std::min(stored_cols(block), width - block.first_col() % width);
}

bool spans_slices(const Block& block) { return columns_in_first_slice(block) < stored_cols(block); }

Cells::Cells(const Block& block) {
  const ColumnStorage& storage = columns_of(block);
  const Index col = block.first_col();
  data_ = static_cast<double*>(storage.memory.get()) + block.first_row();
  stride_ = storage.held_rows(col).size();
  if (storage.offsets.empty()) {
    data_ += col * stride_;
  } else if (spans_slices(block) || block.is_mirrored()) {
    offsets_ = storage.offsets.data() + col;
  } else if (col < storage.cols) {
    data_ += storage.offsets[col];
  }
}

}  // namespace gpugp::cpu
