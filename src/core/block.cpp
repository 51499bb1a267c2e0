#include "core/block.h"

#include <utility>

#include "core/backend.h"

namespace gpugp {

Block::Block(std::shared_ptr<Storage> storage)
    : storage_(std::move(storage)), rows_(storage_->rows), cols_(storage_->cols) {}

Block Block::t() const {
  Block result = *this;
  std::swap(result.rows_, result.cols_);
  if (mirrored_) {
    std::swap(result.first_row_, result.first_col_);
  } else {
    result.transposed_ = !transposed_;
  }
  return result;
}

Block Block::sub(Index row, Index col, Index rows, Index cols) const {
  Block result = *this;
  result.first_row_ += transposed_ ? col : row;
  result.first_col_ += transposed_ ? row : col;
  result.rows_ = rows;
  result.cols_ = cols;
  // Clear of the diagonal, part of a symmetric matrix is a plain block.
  if (mirrored_ && result.first_row_ >= result.first_col_ + cols) return result.mirrored(false);
  if (mirrored_ && result.first_col_ >= result.first_row_ + rows) {
    return result.t().mirrored(false).t();
  }
  return result;
}

Block Block::mirrored(bool mirrored) const {
  Block result = *this;
  result.mirrored_ = mirrored;
  return result;
}

Band Block::band() const {
  Band band{-rows_ - cols_, rows_ + cols_};
  if (mirrored_) return band;
  if (storage_->packing == Packing::Lower) band.last = first_row_ - first_col_;
  if (storage_->packing == Packing::Upper) band.first = first_row_ - first_col_;
  return transposed_ ? Band{-band.last, -band.first} : band;
}

bool Block::is_zero() const { return is_empty() || band().last <= -rows_ || band().first >= cols_; }

bool Block::is_dense() const { return band().first <= 1 - rows_ && band().last >= cols_ - 1; }

bool Block::is_same(const Block& other) const {
  return storage_ == other.storage_ && first_row_ == other.first_row_ &&
         first_col_ == other.first_col_ && rows_ == other.rows_ && cols_ == other.cols_ &&
         transposed_ == other.transposed_ && mirrored_ == other.mirrored_;
}

Quarters::Quarters(const Block& square) {
  const Index first = halve(square.rows(), square.backend().block_size());
  const Index second = square.rows() - first;
  top_left = square.sub(0, 0, first, first);
  bottom_left = square.sub(first, 0, second, first);
  top_right = square.sub(0, first, first, second);
  bottom_right = square.sub(first, first, second, second);
}

}  // namespace gpugp
