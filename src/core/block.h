#ifndef GPUGP_CORE_BLOCK_H
#define GPUGP_CORE_BLOCK_H

#include <memory>

#include "core/types.h"

namespace gpugp {

class Backend;

// Memory on a device. A lower matrix may have more rows than columns; an upper one is square.
struct Storage {
  Storage(Backend& backend, Index rows, Index cols, Packing packing)
      : backend(backend), rows(rows), cols(cols), packing(packing) {}
  Storage(const Storage&) = default;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  Backend& backend;
  Index rows, cols;
  Packing packing;
  // A computed factor's rows are only good beside their norms, so solves with it need be no better.
  bool is_cholesky_factor = false;
};

// Cell (i, j) can differ from zero only if first <= j - i <= last.
struct Band {
  Index first, last;
};

// A rectangle of a Storage. It starts on a multiple of the back end's block size, and ends on one
// or where the data end. Outside a packed half it reads as zero, and writes there are dropped.
class Block {
 public:
  Block() = default;
  explicit Block(std::shared_ptr<Storage> storage);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  bool is_empty() const { return rows_ == 0 || cols_ == 0; }

  Block t() const;
  Block sub(Index row, Index col, Index rows, Index cols) const;
  Block rows_from(Index row, Index rows) const { return sub(row, 0, rows, cols_); }
  Block cols_from(Index col, Index cols) const { return sub(0, col, rows_, cols); }

  // Whether to read a lower half as the symmetric matrix that it stands for.
  Block mirrored(bool mirrored = true) const;

  Band band() const;
  bool is_zero() const;   // wholly outside the stored half
  bool is_dense() const;  // wholly inside it
  bool is_same(const Block& other) const;

  // For back ends: where the rectangle lies in its storage, before any transposition.
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  Backend& backend() const { return storage_->backend; }
  Index first_row() const { return first_row_; }
  Index first_col() const { return first_col_; }
  bool is_transposed() const { return transposed_; }
  bool is_mirrored() const { return mirrored_; }

 private:
  std::shared_ptr<Storage> storage_;
  Index first_row_ = 0, first_col_ = 0, rows_ = 0, cols_ = 0;
  bool transposed_ = false, mirrored_ = false;
};

// A square block cut in two along its diagonal, on a multiple of the block size.
struct Quarters {
  explicit Quarters(const Block& square);
  Block top_left, bottom_left, top_right, bottom_right;
};

}  // namespace gpugp

#endif
