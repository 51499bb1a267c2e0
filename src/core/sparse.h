// Sparse matrices times a few dense columns, in double precision, for iterative solves.
#ifndef GPUGP_CORE_SPARSE_H
#define GPUGP_CORE_SPARSE_H

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/pool.h"
#include "core/types.h"

namespace gpugp {

using Indices = std::vector<std::int32_t>;
using Numbers = std::vector<double>;

// Doubles on a device, row after row. They never change. The default stands for none.
struct Rows {
  Index count = 0, width = 0;
  Pool::Buffer cells;

  Index size() const { return count * width; }
};

// Where a matrix's entries are, on the host. An entry in a negative column is absent.
struct Pattern {
  Index rows = 0, per_row = 0;
  Indices starts;  // of each row and the end, unless every row has `per_row` entries
  Indices columns;

  Index start(Index row) const { return starts.empty() ? row * per_row : starts[row]; }
};

// The transpose's pattern, last rows first. `sources` gets each entry's place in the original.
Pattern transposed(const Pattern& pattern, Index columns, Indices& sources);

// The same on a device, with a value for each entry. Without `values` each is 1.
struct Sparse {
  Index rows = 0, per_row = 0, entries = 0;
  Pool::Buffer starts, columns, values;
};

// The rows of a strictly lower triangle in levels, each of which needs only those before it. Read
// backwards, they serve its transpose.
struct Levels {
  static constexpr Index kPadding = 8;  // a level's slots are filled up to a multiple, with -1

  Pool::Buffer slots;
  std::vector<Index> ends;
};

// Row i of the result is own_scale[i] own[i] + scale[i] (row i of the matrix) x. Scales are one
// cell wide. A scale that is left out is 1, and an `own` is 0.
struct Finish {
  Rows scale = {}, own = {}, own_scale = {};
  bool only_positive = false;  // negative entries count as 0
  // With t = own[i] + (row i of the matrix) x, the result is own_scale[i] t / (1 + scale[i] t).
  bool saturates = false;
};

class SparseAlgebra {
 public:
  SparseAlgebra() = default;
  SparseAlgebra(const SparseAlgebra&) = delete;
  SparseAlgebra& operator=(const SparseAlgebra&) = delete;
  virtual ~SparseAlgebra() = default;

  virtual Pool::Buffer send(const void* from, std::size_t bytes) = 0;
  virtual std::vector<double> download(const Rows& x) = 0;

  virtual Rows product(const Sparse& matrix, const Rows& x, const Finish& finish) = 0;

  // The x that is its own product(): a triangular solve. The matrix is strictly lower, or upper.
  virtual Rows sweep(const Sparse& matrix, const Levels& levels, bool is_upper,
                     const Finish& finish) = 0;

  // x + y diag(times).
  virtual Rows plus(const Rows& x, const std::vector<double>& times, const Rows& y) = 0;

  virtual std::vector<double> column_dots(const Rows& x, const Rows& y) = 0;

  // For each entry of a matrix with `per_row`, that of left right', plus any `before`. An absent
  // one gets its row's cell of `absent`, if that is given.
  virtual Rows sampled_product(const Sparse& matrix, const Rows& left, const Rows& right,
                               const Rows& before, const Rows& absent) = 0;

  Rows upload(const std::vector<double>& cells, Index width = 1);
  Sparse place(const Pattern& pattern, const std::vector<double>& values = {});
  Levels levels_of(const Pattern& lower);
  Rows scaled(const Rows& scale, const Rows& x);
  std::vector<double> row_dots(const Rows& x, const Rows& y);
};

}  // namespace gpugp

#endif
