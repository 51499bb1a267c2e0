// How the CPU holds a matrix: column-major, as LAPACK wants it.
//
// A half is cut into slices of whole blocks of columns. Each is a rectangle with a stride of its
// own, and holds zero in those of its cells that are outside the half. The rest has no memory.
//
//     x 0 . . . .
//     x x . . . .
//     x x x 0 . .
//     x x x x . .
//     x x x x x 0
#ifndef GPUGP_CPU_COLUMN_STORAGE_H
#define GPUGP_CPU_COLUMN_STORAGE_H

#include <vector>

#include "core/pool.h"
#include "cpu/range.h"

namespace gpugp::cpu {

struct ColumnStorage : Storage {
  // It has no memory yet.
  ColumnStorage(Backend& backend, Index rows, Index cols, Packing packing);
  void settle_in(Pool::Buffer buffer);

  // The rows of a column that have memory.
  Range held_rows(Index col) const;

  Index slice_width;
  double cell_count = 0;
  std::vector<Index> offsets;  // of where each column's row 0 would be; none for a single slice
  Pool::Buffer memory;
};

inline const ColumnStorage& columns_of(const Block& block) {
  return static_cast<const ColumnStorage&>(*block.storage());
}

// How many of a block's columns, before any transposition, share a slice with the first.
Index columns_in_first_slice(const Block& block);
bool spans_slices(const Block& block);

// A block's memory, before any transposition.
class Cells {
 public:
  explicit Cells(const Block& block);
  Cells(double* data, Index stride) : data_(data), stride_(stride) {}

  double& operator()(Index row, Index col) const {
    return data_[row + (offsets_ != nullptr ? offsets_[col] : col * stride_)];
  }

  // A block in one slice has a stride, and any other has each column's offset from data().
  double* data() const { return data_; }
  Index stride() const { return stride_; }
  const Index* offsets() const { return offsets_; }

 private:
  double* data_;
  Index stride_;
  const Index* offsets_ = nullptr;
};

}  // namespace gpugp::cpu

#endif
